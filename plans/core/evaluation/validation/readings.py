"""A lookup whose tool Plangate does not run needs an earlier step that makes its call."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import references
from plans.core.base.problems import Problem
from plans.core.evaluation import binding
from plans.core.evaluation.validation.situation import Situation
from plans.core.plan.document import Call
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy


def problems(graph: Graph, situation: Situation) -> Iterator[Problem]:
    policy = situation.policy
    if not policy.has_readings:
        return
    after: dict[tuple[str, str], set[str] | None] = {}
    after_any: dict[str, set[str]] = {}
    for id, node in graph.nodes.items():
        for field in (
            () if id in situation.cleared else [each for each in node.spec.call_fields if each != "compensate"]
        ):
            for lookup in policy.tool(node.spec.call(field)[0]).context.values():
                if policy.tool(lookup.tool).run:
                    continue
                wanted = _wanted(policy, graph, id, field, lookup)
                if (key := (lookup.tool, canonical(wanted))) not in after:
                    readers = set(_readers(policy, graph, lookup, wanted))
                    after[key] = None if readers & situation.done else graph.downstream(readers)
                if (served := after[key]) is not None and id not in served:
                    if lookup.tool not in after_any:
                        callers = {each for each, spec in graph.specs.items() if spec.tool == lookup.tool}
                        after_any[lookup.tool] = graph.downstream(callers)
                    message = _what_is_missing(id, lookup.tool, wanted, follows_another=id in after_any[lookup.tool])
                    yield Problem("read_first", message, ("depends_on",), id)


def _what_is_missing(id: str, tool: str, wanted: Any, *, follows_another: bool) -> str:
    call = tool if wanted is None else english("{tool} with {args}").format(tool=tool, args=canonical(wanted)[:300])
    if follows_another:
        return english(
            "The step {step} needs the result of {call}, but the call of {tool} before it has other arguments. "
            "Give both the same values, or add that call."
        ).format(step=id, call=call, tool=tool)
    return english("The policy needs a result first. Add a step that calls {call}, and depend on it here.").format(
        call=call
    )


def _wanted(policy: Policy, graph: Graph, id: str, field: str, lookup: Call) -> Any:
    """The lookup's arguments, or None if other steps have yet to give some of them."""
    node = graph.nodes[id]
    awaited = {use.at[0] for use in node.uses if use.field == field and use.step is not None}
    with suppress(references.BadReference):
        args = binding.literal_args(graph, node.spec, field, policy.tool(node.spec.call(field)[0]))
        known = {name: value for name, value in args.items() if name not in awaited}
        filled = references.substitute(lookup.args, ("args",), lambda ref: references.follow(ref, known, ref.path))
        return binding.by_value(binding.with_defaults(policy.tool(lookup.tool), filled))
    return None


def _readers(policy: Policy, graph: Graph, lookup: Call, wanted: Any) -> Iterator[str]:
    """The steps that may turn out to make the lookup's call."""
    for id, node in graph.nodes.items():
        if node.spec.tool == lookup.tool:
            with suppress(references.BadReference):
                args = binding.by_value(binding.literal_args(graph, node.spec, "args", policy.tool(lookup.tool)))
                if wanted is None or any(use.step for use in node.uses) or canonical(args) == canonical(wanted):
                    yield id
