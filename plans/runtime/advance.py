"""Everything that follows from a change without running a tool."""

from django.db.models import Q

from ledger.db import rows
from plans import progress
from plans.core import joins
from plans.models import Plan, Step
from plans.runtime.accept import accept
from plans.runtime.bind import consider
from plans.runtime.change import Change
from plans.runtime.ending import set_state
from plans.runtime.examine import examine
from plans.runtime.triggers import refresh_holds

_UNDER_WAY = (Step.State.RUNNING, Step.State.WAITING, Step.State.IN_DOUBT)


def advance(change: Change) -> None:
    """Follow up until nothing is left, one step at a time: any of them may raise a trigger or end the plan."""
    while True:
        if change.holds_changed:
            refresh_holds(change)
        elif change.ended:
            _notify_dependents(change)
        elif change.to_consider:
            consider(change, change.to_consider.pop(next(iter(change.to_consider))))
        elif change.may_block:
            change.may_block = False
            _consider_dependents(change, list(change.blocked))
        elif change.calls_to_examine:
            examine_unclaimed(change, Q(call=change.calls_to_examine.pop()))
        else:
            return


def examine_unclaimed(change: Change, which: Q | None = None) -> None:
    """Look again at the bound steps that have not started."""
    unclaimed = Q(plan=change.plan.pk, state__in=Step.UNCLAIMED) & (which or Q())
    for step in change.rows(rows.select(Step, unclaimed, ["id"])):
        if step.state in Step.UNCLAIMED:
            examine(change, step)


def settle_plan(change: Change) -> None:
    """Give the plan the state that its steps imply, which may be its last."""
    plan = change.plan
    if plan.has_ended:
        return
    if plan.active_id is None:
        set_state(change, Plan.State.IN_REVIEW if plan.proposal_id else Plan.State.NEEDS_REPLAN)
    elif plan.paused_by_id:
        set_state(change, Plan.State.PAUSED)
    elif plan.running or change.has_seen_work or _is_moving(plan):
        set_state(change, Plan.State.RUNNING)
    elif plan.open_triggers:
        set_state(change, Plan.State.NEEDS_REPLAN)
    elif (
        plan.proposal_id
        or progress.is_open(plan)
        or not joins.ENDED.issuperset((states := progress.states(plan)).values())
    ):
        set_state(change, Plan.State.RUNNING)
    else:
        accept(change, states)
        advance(change)


def _is_moving(plan: Plan) -> bool:
    steps = plan.steps.current()
    bound = steps.filter(state__in=[*_UNDER_WAY, *Step.UNCLAIMED]).exclude(held=True, state__in=Step.UNCLAIMED)
    return bound.exists() or bool(
        plan.open_triggers and steps.filter(state=Step.State.PENDING, looking_up=True).exists()
    )


def _notify_dependents(change: Change) -> None:
    ended, change.ended = change.ended, []
    if change.plan.has_ended:
        return
    succeeded = [step.step_id for step in ended if step.state == Step.State.SUCCEEDED]
    _consider_dependents(change, succeeded, Q(awaits__in=["", *succeeded]))
    if others := [step.step_id for step in ended if step.state != Step.State.SUCCEEDED]:
        change.note_possible_blocks()
        _consider_dependents(change, others)


def _consider_dependents(change: Change, ids: list[str], which: Q | None = None) -> None:
    dependents = {dependent for id in ids for dependent in change.graph.dependents.get(id, ())}
    if dependents:
        # The state is tested here and not in SQL, where its index would have the database scan every pending step.
        steps = change.current_steps(dependents, which)
        change.consider(*sorted((step for step in steps if step.state == Step.State.PENDING), key=lambda step: step.pk))
