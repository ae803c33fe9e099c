"""The permission layer: tools, capabilities, arguments, and the rules that literal values already break."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ledger.english import english
from plans.core.base import formatting, json_schema, references, sandbox
from plans.core.base.problems import Problem, spell, suggestion
from plans.core.cel import compiling, expressions
from plans.core.evaluation import binding, matching, secret_refs
from plans.core.evaluation.inheritance import NONE, Lineage
from plans.core.evaluation.secret_refs import Vault
from plans.core.evaluation.validation.situation import Situation
from plans.core.plan import rules
from plans.core.plan.document import DELEGATE, Document, StepSpec
from plans.core.plan.graph import Graph, Node, Use
from plans.core.policy.document import Policy, PolicyRule, Tool

# What can be said about a mapping or a list without knowing every value in it.
_STRUCTURAL = {"type", "required", "additionalProperties", "minItems", "maxItems", "minProperties", "maxProperties"}
_CONDITIONAL = {"then", "else"}


def problems(graph: Graph, situation: Situation) -> Iterator[Problem]:
    document, policy = graph.document, situation.policy
    grant = policy.grant(situation.agent)
    if extra := _beyond(document.allowed_capabilities, grant):
        message = english("The plan asks for {extra!s}, which the policy does not grant to {agent}.").format(
            extra=extra, agent=situation.agent
        )
        yield Problem("capability_denied", message, ("allowed_capabilities",))
    for holder, allowed in situation.lineage.grants(policy):
        if extra := _beyond(document.allowed_capabilities, allowed):
            yield Problem(
                "capability_denied",
                english("The plan asks for {extra!s}, beyond {holder!s}.").format(extra=extra, holder=holder),
                ("allowed_capabilities",),
            )
    for index, constraint in enumerate(document.constraints):
        if constraint.tool and not policy.knows(constraint.tool):
            yield Problem(
                "unknown_tool", unknown_tool(policy, situation.agent, constraint.tool), ("constraints", index, "tool")
            )
    costly = out_of_time = False
    for id, node in graph.nodes.items():
        if id in situation.cleared:
            continue
        if extra := _beyond(node.spec.allowed_capabilities, _narrowest(grant, document.allowed_capabilities)):
            message = english("The step asks for {extra!s}, which is more than its plan may use.").format(extra=extra)
            yield Problem("capability_denied", message, ("allowed_capabilities",), id)
        if node.spec.delegate and (cause := situation.lineage.broken_link(policy, situation.agent, node.spec.delegate)):
            yield Problem("delegation_denied", cause, ("delegate",), id)
        for field in node.spec.call_fields:
            try:
                for problem in _call_problems(graph, node, field, situation, test_rules=not costly):
                    # Each further rule that runs out of time would cost as much again.
                    costly = costly or "it needs more than" in problem.message
                    yield problem
            except sandbox.BudgetSpent:
                if not out_of_time:
                    message = (
                        english("From this step on, rules are tested only as each call is bound.")
                        + " "
                        + compiling.TOO_SLOW
                    )
                    yield Problem("rules_untested", message, (), id, "warning")
                costly = out_of_time = True


def unknown_tool(policy: Policy, agent: str, name: str | None) -> str:
    """It names only tools that the agent may call."""
    usable = [each for each, tool in policy.tools.items() if not _beyond(tool.capabilities, policy.grant(agent))]
    hint = suggestion(name or "", usable) or (
        (" " + english("It lists {names!s}.").format(names=formatting.series(usable, 12)))
        if usable
        else (" " + english("It lists none."))
    )
    return english("The policy has no tool '{name}'.").format(name=name) + hint


def missing_capabilities(
    policy: Policy, agent: str, document: Document, spec: StepSpec, name: str | None, lineage: Lineage = NONE
) -> str | None:
    """Why the step may not call this tool, if it may not."""
    needed = policy.tool(name).capabilities
    for holder, allowed in (
        (english("the grant of {agent}").format(agent=agent), policy.grant(agent)),
        (english("the plan's allowed_capabilities"), document.allowed_capabilities),
        (english("the step's allowed_capabilities"), spec.allowed_capabilities),
        *lineage.grants(policy),
    ):
        if extra := _beyond(needed, allowed):
            return english("'{name}' needs {extra!s}, which is not in {holder!s}.").format(
                name=name, extra=extra, holder=holder
            )
    return None


def _beyond(wanted: list[str] | None, allowed: list[str] | None) -> str:
    extra = [] if allowed is None else [f"'{name}'" for name in wanted or () if name not in allowed]
    return (
        (english("the capabilities {names!s}") if len(extra) > 1 else english("the capability {names!s}")).format(
            names=formatting.series(extra)
        )
        if extra
        else ""
    )


def _narrowest(outer: list[str] | None, inner: list[str] | None) -> list[str] | None:
    return outer if inner is None else inner


def _call_problems(
    graph: Graph, node: Node, field: str, situation: Situation, *, test_rules: bool
) -> Iterator[Problem]:
    spec, policy = node.spec, situation.policy
    name, at = spec.call(field)[0], () if field == "args" else (field,)
    if not policy.knows(name, situation.lineage.chain(situation.agent)) or (name == DELEGATE and field != "args"):
        yield Problem("unknown_tool", unknown_tool(policy, situation.agent, name), (*at, "tool"), spec.id)
        return
    if message := missing_capabilities(policy, situation.agent, graph.document, spec, name, situation.lineage):
        yield Problem("capability_denied", message, (*at, "tool"), spec.id)
    tool = policy.tool(name)
    if cause := _misused_secret(node, field, tool, situation.vault):
        yield Problem("bad_args", cause, (*at, "args"), spec.id)
        return
    constraints = [c for c in (*graph.document.constraints, *situation.constraints) if c.applies(name, to_output=False)]
    denials = [rule for rule in policy.rules_for(name, situation.lineage.chain(situation.agent)) if rule.deny]
    if not (tool.args_schema or constraints or denials or situation.lineage.parents):
        return
    unknown = [use for use in node.uses if use.field == field and use.step is not None]
    try:
        args = binding.literal_args(graph, spec, field, tool)
    except references.BadReference as error:
        yield Problem("bad_args", str(error), (*at, "args"), spec.id)
        return
    misfits = [*_schema_problems(tool, args, unknown, situation.vault), *_type_problems(graph, tool, unknown)]
    for path, message in misfits:
        yield Problem(
            "bad_args",
            english("This does not fit the schema of '{name}': {message}.").format(name=name, message=message),
            (*at, "args", *path),
            spec.id,
        )
    if misfits or not test_rules:
        return

    def is_literal(reads: expressions.Reads) -> bool:
        waits = any(reads.all_of("args") or use.at[0] in reads.keys("args") for use in unknown)
        return reads.variables <= {"args", "facts", "total", "values"} and not waits

    testable = [constraint for constraint in constraints if is_literal(constraint.reads)]
    if found := situation.vault.issues(testable, {"args": args, "facts": graph.document.facts}):
        yield Problem(
            "constraint_violated",
            english("The constraint {cause!s}.").format(cause=rules.describe(found, testable)),
            (*at, "args"),
            spec.id,
        )
    if cause := situation.lineage.breach(
        name, {"args": args}, situation.vault, lambda constraint: is_literal(constraint.reads)
    ):
        yield Problem("constraint_violated", f"{cause}.", (*at, "args"), spec.id)
    certain = [rule for rule in denials if is_literal(rule.reads)]
    call = matching.values_of({"args": situation.vault.unmasked(args)})
    for rule, why, _ in matching.matches(certain, call, lambda *_: Decimal(0)):
        yield Problem("policy_denied", denial(rule, situation.vault.remasked(why)), (*at, "args"), spec.id)


def _misused_secret(node: Node, field: str, tool: Tool, vault: Vault) -> str | None:
    for use in node.uses:
        if use.field == field and (name := use.at[0]) in tool.secret:
            if use.step is None:
                return english(
                    "'{name}' is secret, so no fact can feed it: people see the facts. Give the value itself."
                ).format(name=name)
            if not use.whole or len(use.at) > 1:
                return english("'{name}' is secret. Give the value itself, or one reference and nothing else.").format(
                    name=name
                )
    return secret_refs.misplaced(tool, node.spec.call(field)[1], vault)


def denial(rule: PolicyRule, why: str) -> str:
    return (
        english("The rule '{rule}' denies this call: {value}.").format(rule=rule.id, value=rule.denial.rstrip("."))
        + " "
        + why
    )


def _schema_problems(tool: Tool, args: dict[str, Any], unknown: list[Use], vault: Vault) -> Iterator[tuple[Any, str]]:
    for violation in secret_refs.violations(tool, args, vault):
        path, keywords = violation.path, violation.keywords
        inside = [use for use in unknown if use.at[: len(path)] == path]
        if unknown and not _CONDITIONAL.isdisjoint(keywords):
            continue
        if not inside or (keywords[-1] in _STRUCTURAL and not any(use.whole and use.at == path for use in inside)):
            yield path, violation.message


def _type_problems(graph: Graph, tool: Tool, unknown: list[Use]) -> Iterator[tuple[Any, str]]:
    for use in unknown:
        produced = graph.specs[str(use.step)].output_schema
        if not (use.whole and produced and tool.args_schema):
            continue
        given = (
            {"array"} if references.EVERY in use.path else json_schema.types(json_schema.part_at(produced, use.path))
        )
        wanted = json_schema.types(json_schema.part_at(tool.args_schema, use.at))
        if given and wanted and _widened(given).isdisjoint(_widened(wanted)):
            yield (
                use.at,
                (
                    english("{at} takes {names}, and {text} is declared as {given}").format(
                        at=spell(use.at),
                        names=" or ".join(sorted(wanted)),
                        text=use.reference.text,
                        given=" or ".join(sorted(given)),
                    )
                ),
            )


def _widened(types: set[str]) -> set[str]:
    return {"number" if name == "integer" else name for name in types}
