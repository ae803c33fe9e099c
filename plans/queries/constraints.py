"""Constraints that are added in mid-run: what one would stop, and who may lift it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from accounts.models import User
from ledger.english import english
from plans.core.base import references, sandbox
from plans.core.base.problems import InvalidDocument, Problem
from plans.core.evaluation import binding, evaluator
from plans.core.evaluation.request import EvaluationRequest
from plans.core.evaluation.validation.permission import unknown_tool
from plans.core.plan import rules
from plans.core.policy.document import Policy
from plans.models import Constraint, Plan, Step
from plans.queries.status import PlanStatus, StepStatus

SECONDS = 3


def require_known_tool(policy: Policy, plan: Plan, rule: rules.Constraint) -> None:
    if rule.tool and not policy.knows(rule.tool):
        raise InvalidDocument(Problem("unknown_tool", unknown_tool(policy, plan.owner.name, rule.tool), ("tool",)))


def why_cannot_lift_constraint(person: User, constraint: Constraint, plan: Plan, policy: Policy) -> str | None:
    """Why the person may not lift it, or None if they may."""
    if not person.is_reviewer:
        return (
            english("An agent never lifts a constraint.")
            if person.is_agent
            else english("Only a reviewer may lift a constraint.")
        )
    if not plan.is_steered_by(person, policy):
        return english("Only the plan's own team may lift a constraint.")
    if constraint.author.is_agent:
        return english("An agent added this constraint for its user, who is not here to ask, so it cannot be lifted.")
    if person.pk == constraint.author_id or policy.self_approval == "allow":
        return None
    latest = plan.active_id or plan.proposal_id
    if person.pk == plan.owner_id or (latest and plan.versions.filter(pk=latest, writer=person).exists()):
        return english("You submitted this plan or wrote its version, so someone else must lift this constraint.")
    return None


@dataclass
class Trial:
    """What a constraint would do to the steps as they stand."""

    stopped: list[tuple[str, str]] = field(default_factory=list)  # calls that would fail, and why
    doubted: list[tuple[str, str]] = field(default_factory=list)  # results that would raise a trigger, and why
    unknown: list[str] = field(default_factory=list)  # to be tested when their values are known
    passed: int = 0


def trial(plan: Plan, data: Any) -> Trial:
    """Try a constraint out, on the plan and on those below it, and change nothing."""
    rule, own, found = rules.AddedConstraint.parse(data), PlanStatus(plan), Trial()
    require_known_tool(own.policy, plan, rule)
    below = plan.below.filter(ended_at=None, active__isnull=False).select_related("owner") if plan.child_count else ()
    on_output = "output" in rule.reads.variables
    to_come = {"pending", "blocked", *Step.UNCLAIMED}
    tested = to_come | {"running", "in_doubt", "succeeded"} if on_output else to_come
    steps = [(each, step) for each in (own, *map(PlanStatus, below)) for step in (*each.steps.values(), *each.undos)]
    with sandbox.Budget(SECONDS).applied():
        for status, step in steps:
            name = (
                step.id
                if status is own
                else english("{step} of {plan_id}").format(step=step.id, plan_id=status.plan.plan_id)
            )
            bound = step.row.preview if step.row else None
            tool = bound["tool"] if bound else step.spec.tool
            if status is own and step.spec.delegate and step.state in to_come | {"running"} and not own.child_of(step):
                found.unknown.append(
                    english("the calls that {delegate} makes for {step}").format(
                        delegate=step.spec.delegate, step=step.id
                    )
                )
            if step.state not in tested or not rule.applies(tool, to_output=on_output):
                continue
            issues = None
            with suppress(sandbox.BudgetSpent, references.BadReference):
                issues = _issues(own, status, step, bound, rule)
            if issues is None:
                found.unknown.append(name)
            elif issues:
                (found.doubted if on_output else found.stopped).append((name, rules.describe(issues, [rule])))
            else:
                found.passed += 1
    return found


def _issues(
    own: PlanStatus, status: PlanStatus, step: StepStatus, preview: dict[str, Any] | None, rule: rules.Constraint
) -> list[rules.Issue] | None:
    """None if the rule reads a value that nobody has yet. It reads the facts and steps of its `own` plan."""
    spec, graph, reads = step.spec, status.graph, rule.reads
    output = {"output": step.output} if "output" in reads.variables else {}
    if output and step.state != "succeeded":
        return None
    if not preview:
        uses = graph.nodes[step.id].uses if step.id in graph.nodes else ()
        awaited = {str(use.at[0]) for use in uses if use.field == "args" and use.step is not None}
        reads_awaited = awaited if reads.all_of("args") else awaited.intersection(reads.keys("args"))
        unfinished = any(own.states.get(id, "succeeded") != "succeeded" for id in reads.keys("steps"))
        if reads_awaited or unfinished or reads.all_of("steps"):
            return None
        args = binding.literal_args(graph, spec, "args", status.policy.tool(spec.tool))
        preview = binding.preview_of(status.plan.plan_id, step.id, spec, spec.tool, args, {})
    request = EvaluationRequest(own.reader.context(own.graph), spec, preview)
    return evaluator.issues_of([rule], request, own.reader.history(preview), **output)
