"""The totals layer: size, depth, budget, versions and the deadline."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import references
from plans.core.base.formatting import duration, number
from plans.core.base.problems import Problem
from plans.core.evaluation import binding
from plans.core.evaluation.validation.situation import Situation
from plans.core.plan.document import Document
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy


def problems(graph: Graph, situation: Situation) -> Iterator[Problem]:
    policy, limits = situation.policy, situation.policy.limits
    if (count := len(situation.held_ids | graph.nodes.keys())) + situation.steps_elsewhere > limits.max_steps:
        yield too_many_steps(count, policy, situation.steps_elsewhere)
    if len(graph.nodes) > (room := limits.max_depth - situation.depth_above) and graph.depth > room:
        message = (
            english(
                "The longest chain has {depth:,} steps, with {depth_above:,} more in the plans above, and "
                "the policy allows {max_depth:,}."
            ).format(depth=graph.depth, depth_above=situation.depth_above, max_depth=limits.max_depth)
            if situation.depth_above
            else english("The longest chain has {depth:,} steps, and the policy allows {max_depth:,}.").format(
                depth=graph.depth, max_depth=limits.max_depth
            )
        )
        yield Problem("too_deep", message, ("steps",))
    if situation.version_count > limits.max_versions:
        yield Problem(
            "too_many_versions",
            english("The policy allows a plan {max_versions} versions. Start a new plan.").format(
                max_versions=limits.max_versions
            ),
        )
    budget = situation.lineage.budget_for(policy, graph.document)
    if budget is not None and situation.committed + (planned := planned_cost(graph, policy, situation.done)) > budget:
        message = (
            english(
                "One attempt at each step still to run costs {planned}, {committed} is already spent or "
                "reserved, and the budget is {budget}."
            ).format(planned=number(planned), committed=number(situation.committed), budget=number(budget))
            if situation.committed
            else english("One attempt at each step still to run costs {planned} and the budget is {budget}.").format(
                planned=number(planned), budget=number(budget)
            )
        )
        if budget == situation.lineage.budget:
            message += " " + english("That is what the step which delegated has reserved, with its `budget.max_cost`.")
        yield Problem("budget_exceeded", message, ("budget", "max_cost"))
    if ends := situation.lineage.deadline(deadline(graph.document, situation.started_at or situation.now)):
        left = (ends - situation.now).total_seconds()
        needed = max((graph.remaining[id][0] for id in graph.nodes if id not in situation.done), default=0)
        if needed > left:
            message = (
                english("The critical path takes about {duration!s}, and the deadline is in {left!s}.").format(
                    duration=duration(needed), left=duration(left)
                )
                if left > 0
                else english("The critical path takes about {duration!s}, and the deadline has passed.").format(
                    duration=duration(needed)
                )
            )
            yield Problem("deadline_at_risk", message, ("budget", "deadline"), severity="warning")


def reference_problems(graph: Graph, situation: Situation) -> Iterator[Problem]:
    """Facts are known already, so a version whose references to them cannot all be bound is refused at once."""

    @cache
    def size(reference: references.Reference) -> int:
        return len(canonical(references.follow(reference, graph.document.facts, reference.path)))

    budget = binding.PLAN_BUDGET
    for id, node in graph.nodes.items():
        for field in node.spec.call_fields if node.uses and id not in situation.cleared else ():
            copied = 0
            for use in node.uses:
                copied += size(use.reference) if use.field == field and use.step is None else 0
                if binding.charge(copied) > budget:
                    yield Problem("references_too_large", binding.OVER_BUDGET, (field,), id)
                    return
            budget -= binding.charge(copied)


def too_many_steps(count: int, policy: Policy, elsewhere: int = 0) -> Problem:
    message = (
        english(
            "The plan has {count:,} steps, counting any that it dropped, and the other plans of its "
            "tree have {elsewhere:,}."
        ).format(count=count, elsewhere=elsewhere)
        if elsewhere
        else english("The plan has {count:,} steps, counting any that it dropped.").format(count=count)
    )
    message += " " + english("The policy allows {max_steps:,}.").format(max_steps=policy.limits.max_steps)
    return Problem("too_many_steps", message, ("steps",))


def planned_cost(graph: Graph, policy: Policy, done: frozenset[str] = frozenset()) -> Decimal:
    return sum((policy.reservation(spec.tool, spec) for id, spec in graph.specs.items() if id not in done), Decimal(0))


def deadline(document: Document, started_at: datetime) -> datetime | None:
    """A deadline given as a duration runs from the moment that the first version was published."""
    given = document.budget.deadline
    return given if given is None or isinstance(given, datetime) else started_at + timedelta(seconds=given)
