"""Keeping a tree of plans in step. A change to one is followed, in its transaction, by changes to those it concerns."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django.db.models import Q

from ledger.english import english
from ledger.models import Event
from plans.core.evaluation.masks import Masks
from plans.core.plan.rules import Constraint
from plans.models import Attempt, Plan, Step
from plans.queries import progress
from plans.runtime.base.change import Change
from plans.runtime.outcomes.attempt_results import take_result
from plans.runtime.outcomes.outputs import check_artifacts
from plans.runtime.scheduling import match_allowance, plan_result
from plans.runtime.scheduling.advance import evaluate_unclaimed
from plans.runtime.state.children import Ending
from plans.runtime.state.effects import offer_undos
from plans.runtime.state.ending import end_plan

FollowUp = tuple[int, Callable[[Change], None]]

MOST_FAILURES = 5


def follow_ups(change: Change, before: dict[str, Any]) -> Iterator[FollowUp]:
    """Of a change that has been stored. `before` has the columns that the plan had when it began."""
    plan = change.plan
    for holder_pk, drawn in change.draws_elsewhere:
        yield holder_pk, partial(match_allowance.drawn_below, drawn)
    if plan.parent_id and plan.parent_attempt_id:
        if any(entry.type == "delegation.accepted" for entry in change.entries):
            yield plan.parent_id, partial(_child_began, plan, _head(change))
        if plan.has_ended and (plan.state, plan.spent) != (before["state"], before["spent"]):
            yield plan.parent_id, partial(_child_ended, plan.parent_attempt_id, _ending(change), change.vault)
    if change.concerns_children and plan.child_count:
        is_given_up = plan.state in (Plan.State.FAILED, Plan.State.CANCELLED) or change.above.is_abandoned
        dropped = Q() if is_given_up else Q(parent_step__until__isnull=False)
        to_undo = dropped & Q(state=Plan.State.SUCCEEDED) & (Q(writes__gt=0) | Q(child_count__gt=0))
        for pk in plan.children.filter(Q(ended_at=None) | to_undo).order_by("pk").values_list("pk", flat=True):
            yield pk, partial(_parent_changed, change.new_constraints)
    if change.calls_for_tree and plan.is_in_tree:
        twins = Step.objects.filter(plan__in=plan.tree(), call__in=change.calls_for_tree, state__in=Step.UNCLAIMED)
        for pk in set(twins.values_list("plan__pk", flat=True)) - {plan.pk}:
            yield pk, partial(evaluate_unclaimed, which=Q(call__in=change.calls_for_tree))


def _child_began(child: Plan, head: dict[str, Any], change: Change) -> None:
    attempt = change.get(Attempt, child.parent_attempt_id)
    change.plan.child_count += 1
    change.frees_tree = True  # its step no longer counts as a call
    change.update(attempt, lease=None, due_at=attempt.timeout_at)
    change.record("delegation.started", attempt, child=child.plan_id, agent=child.owner.name, head=head)


def _child_ended(attempt_pk: int, ending: Ending, masks: Masks, change: Change) -> None:
    """It is heard of again whenever a late result changes what it spent."""
    attempt = change.get(Attempt, attempt_pk)
    cost = float(ending.spent)
    change.record("delegation.ended", attempt, child=ending.plan_id, state=ending.state, cost=cost, head=ending.head)
    if attempt.state == Attempt.State.RUNNING:
        result = ending.as_result()
        take_result(change, attempt, result.model_copy(update={"output": change.vault.adopted(result.output, masks)}))
    else:
        change.plan.spent += ending.spent - attempt.cost
        change.update(attempt, cost=ending.spent)
        change.wake_claimers()


def _parent_changed(constraints: list[Constraint], change: Change) -> None:
    plan, above = change.plan, change.above
    assert above.attempt
    change.concerns_children, change.new_constraints = True, constraints
    if plan.has_ended:
        offer_undos(change, plan.effects.all())
    elif above.attempt.state != Attempt.State.RUNNING:
        end_plan(change, Plan.State.CANCELLED, reason=english("The step that delegated it has ended."))
    else:
        for gate in change.rows(plan.gates.open()):
            change.update(gate, authors=sorted(above.authors.union(gate.authors)))
        if plan.active_id:
            plan.due_at = change.deadline
            check_artifacts(change, constraints, from_above=True)
            evaluate_unclaimed(change)
            change.wake_claimers()


def _head(change: Change) -> dict[str, Any]:
    """The newest event of the plan's stream, by which another stream vouches for all of it so far."""
    stream = change.stored.stream
    return {"seq": stream.seq, "hash": stream.head}


def _ending(change: Change) -> Ending:
    plan, has_succeeded = change.plan, change.plan.state == Plan.State.SUCCEEDED
    result, evidence = (plan_result.of(change), "") if has_succeeded else (None, _evidence(plan))
    return Ending(plan.plan_id, plan.state, plan.spent, _head(change), result, evidence)


def _evidence(plan: Plan) -> str:
    end = Event.objects.filter(stream__name=plan.plan_id, type=f"plan.{plan.state}").latest("seq")
    ended = (
        english("The child plan {plan_id} of {owner} failed.").format(plan_id=plan.plan_id, owner=plan.owner.name)
        if plan.state == Plan.State.FAILED
        else english("The child plan {plan_id} of {owner} was cancelled by {actor}.").format(
            plan_id=plan.plan_id, owner=plan.owner.name, actor=end.actor
        )
    )
    failed = plan.steps.current().filter(state=Step.State.FAILED).order_by("pk")[:MOST_FAILURES]
    lines = [f"{step.step_id}: {step.failure['message'] or step.failure['code']}" for step in failed]
    lines += [str(trigger.evidence) for trigger in progress.open_triggers(plan)[:MOST_FAILURES] if not trigger.steps]
    heading = f"{ended} {(end.data or {}).get('reason', '')}"
    return "\n".join([heading.strip(), *lines])
