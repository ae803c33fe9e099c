"""Which steps will stop for a person, said before their values are all known. It uses the runtime's evaluator."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from plans.core.base import formatting, references, sandbox
from plans.core.cel.expressions import Reads
from plans.core.evaluation import binding, matching
from plans.core.evaluation.evaluator import EvaluationRequest, History, NeedsApproval, Refused, required_approvers
from plans.core.evaluation.quorum import Requirement
from plans.core.plan.graph import Graph, Node
from plans.core.policy.document import Policy, PolicyRule

SECONDS = 3


@dataclass(frozen=True)
class Forecast:
    """`requirements` say for whom it `will` stop, or `may`. `unknown` are the values on which a `may` turns."""

    stops: Literal["will", "may", "no"]
    requirements: list[Requirement] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    refusal: str | None = None  # it would stop for good

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "requirements": [requirement.as_json() for requirement in self.requirements]}


NO = Forecast("no")
AT_CHECKPOINT = Forecast("will", [Requirement(why="A person must judge its result.")])
IN_CHILD = Forecast("may", unknown=["the calls of its child plan"])


def forecast(policy: Policy, chain: Sequence[str], graph: Graph) -> dict[str, Forecast]:
    """Of a version whose steps all run, in the graph's order, with nothing before them.

    `chain` is its agent, after those who delegated the work.
    """
    earlier, found = _Earlier(), {}
    with sandbox.Budget(SECONDS).applied():
        for id in graph.order:
            node = graph.nodes[id]
            try:
                found[id] = _of_step(policy, chain, graph, node, earlier)
            except sandbox.BudgetSpent:
                found[id] = Forecast("may", unknown=["rules that there was no time to work out"])
    return {id: found[id] for id in graph.nodes if id in found}


def arguments(policy: Policy, graph: Graph, id: str) -> tuple[dict[str, Any], set[str]]:
    """Of a step's call as far as they are known, and the names of those that earlier steps have yet to give."""
    node = graph.nodes[id]
    awaited = {str(use.at[0]) for use in node.uses if use.field == "args" and use.step is not None}
    return binding.literal_args(graph, node.spec, "args", policy.tool(node.spec.tool)), awaited


class _Earlier(History):
    """The calls of the steps that come before in the graph."""

    def __init__(self) -> None:
        self.totals: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)
        self.unsure: dict[str, str] = {}  # the rules whose totals hold an unknown value, and that value
        self.made: Counter[str] = Counter()
        self.call: str | None = None

    def total(self, rule: PolicyRule, share: matching.Share) -> Decimal:
        self.totals[rule.id, share.per] += share.amount
        return self.totals[rule.id, share.per] - share.amount

    def flags(self) -> list[str]:
        return ["repeat"] if self.call and self.made[self.call] else []


def _of_step(policy: Policy, chain: Sequence[str], graph: Graph, node: Node, earlier: _Earlier) -> Forecast:
    spec = node.spec
    found = _of_call(policy, chain, graph, node, "args", earlier)
    if found.stops != "will" and spec.checkpoint and spec.checkpoint.needs_person:
        return AT_CHECKPOINT
    if found.stops == "no" and spec.delegate:
        return IN_CHILD
    if found.stops == "no" and spec.alternative:
        other = _of_call(policy, chain, graph, node, "alternative", _Earlier())
        if other.stops != "no":
            return Forecast("may", other.requirements, ["whether it fails, and its alternative is called"])
    return found


def _of_call(policy: Policy, chain: Sequence[str], graph: Graph, node: Node, field: str, earlier: _Earlier) -> Forecast:
    spec = node.spec
    name, tool = spec.call(field)[0], policy.tool(spec.call(field)[0])
    awaited = {str(use.at[0]): use.reference.text for use in node.uses if use.field == field and use.step is not None}
    args: dict[str, Any] = {}
    with suppress(references.BadReference):  # which validation reports
        args = binding.literal_args(graph, spec, field, tool)
    preview = binding.preview_of("", spec.id, spec, name, args, {})
    earlier.call = binding.call_hash(preview) if tool.has_effects and not (tool.repeatable or awaited) else None
    rules = {rule.id: (rule, _unknown_to(rule, awaited, earlier)) for rule in policy.rules_for(name, chain)}
    known = [rule for rule, unknown in rules.values() if not unknown]
    verdict = required_approvers(policy, EvaluationRequest(chain[-1], graph.document, spec, preview), earlier, known)
    earlier.made[earlier.call or ""] += 1
    if isinstance(verdict, Refused):
        return Forecast("will", refusal=verdict.message)
    if isinstance(verdict, NeedsApproval):
        return Forecast("will", verdict.requirements)
    # Other plans can only add to a total, so one that this plan passes by itself was certain above.
    open_ended = [
        (r, unknown or [_other_plans(r)]) for r, unknown in rules.values() if unknown or (r.window and r.when)
    ]
    requirements = [Requirement.of(rule, rule.text or rule.when or "") for rule, _ in open_ended if rule.require]
    values = list(dict.fromkeys(value for _, unknown in open_ended for value in unknown))
    return Forecast("may", requirements, values) if values else NO


def _unknown_to(rule: PolicyRule, awaited: dict[str, str], earlier: _Earlier) -> list[str]:
    """The values that the rule reads and that nobody has yet."""

    def among(reads: Reads) -> list[str]:
        names = awaited if reads.all_of("args") else [name for name in reads.keys("args") if name in awaited]
        context = [f"context.{key}" for key in reads.keys("context")] or ["context"] * reads.all_of("context")
        return [*(awaited[name] for name in names), *context]

    if rule.when is None:  # it applies whatever the values are
        return []
    if (unknown := among(rule.reads)) and rule.sum:
        earlier.unsure.setdefault(rule.id, unknown[0])
    return unknown or ([earlier.unsure[rule.id]] if rule.id in earlier.unsure else [])


def _other_plans(rule: PolicyRule) -> str:
    return f"the agent's other calls in the last {formatting.duration(rule.window or 0)}"
