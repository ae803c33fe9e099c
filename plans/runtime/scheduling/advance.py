"""Everything that follows from a change without running a tool."""

from django.db.models import Q

from ledger.english import english
from plans.core.plan import joins
from plans.models import Plan, Step
from plans.queries import progress
from plans.runtime.base.change import LEAST_SLICE, Change
from plans.runtime.scheduling.acceptance import accept
from plans.runtime.scheduling.bind import consider
from plans.runtime.scheduling.evaluate_step import evaluate_step
from plans.runtime.state.ending import end_plan, set_state
from plans.runtime.state.triggers import refresh_holds

_UNDER_WAY = (Step.State.RUNNING, Step.State.WAITING, Step.State.IN_DOUBT)
_MOVING = (
    Q(state__in=[*_UNDER_WAY, *Step.UNCLAIMED, Step.State.PENDING])
    & ~Q(undoes__isnull=False)  # `undoes IS NULL` would have SQLite read every plan's steps
    & (
        Q(state__in=_UNDER_WAY)
        | Q(state__in=Step.UNCLAIMED, held=False)
        | Q(state=Step.State.PENDING, due_at__isnull=False)
    )
)


def advance(change: Change) -> None:
    """Follow up until nothing is left, one step at a time: any of them may raise a trigger or end the plan."""
    while True:
        if change.holds_changed:
            refresh_holds(change)
        elif change.ended:
            _notify_dependents(change)
        elif change.to_consider and change.has_time(steps=1):
            process_step(change, change.to_consider.pop(next(iter(change.to_consider))))
        elif change.to_consider:
            change.defer(Q(id__in=list(change.to_consider)))
            change.to_consider.clear()
        elif change.may_block:
            change.may_block = False
            _consider_dependents(change, list(change.blocked))
        elif change.calls_to_evaluate:
            evaluate_unclaimed(change, Q(call=(call := change.calls_to_evaluate.pop())))
            change.calls_for_tree.add(call)
        elif change.is_behind and change.has_time():
            due = Q(plan=change.plan.pk, due_at__lte=change.now, looking_up=False)
            change.consider(*(found := change.select(Step, due, ["due_at", "id"], LEAST_SLICE)))
            change.is_behind = len(found) == LEAST_SLICE
        else:
            return


def process_step(change: Change, step: Step) -> None:
    """Bind a pending step if it can be, and evaluate one that is bound or whose retry is due."""
    if is_due := not step.looking_up and step.due_at is not None and step.due_at <= change.now:
        change.update(step, due_at=None)
    if step.state == Step.State.PENDING:
        consider(change, step)
    elif step.state in Step.UNCLAIMED or (is_due and step.state == Step.State.WAITING):
        evaluate_step(change, step)


def evaluate_unclaimed(change: Change, which: Q | None = None) -> None:
    """Have `advance` look again at the bound steps that have not started."""
    unclaimed = Q(plan=change.plan.pk, state__in=Step.UNCLAIMED) & (which or Q())
    if len(found := change.select(Step, unclaimed, limit=LEAST_SLICE + 1)) > LEAST_SLICE:
        change.defer(unclaimed)
    else:
        change.consider(*sorted(found, key=lambda step: step.pk))


def settle_plan(change: Change) -> None:
    """Give the plan the state that its steps imply, which may be its last."""
    plan = change.plan
    plan.is_quiet = False
    if plan.has_ended:
        return
    if plan.is_holder:
        plan.is_quiet = bool(plan.live_allowances)
        if not plan.live_allowances:
            end_plan(change, Plan.State.SUCCEEDED, reason=english("Its standing allowance has ended."))
    elif plan.active_id is None:
        set_state(change, Plan.State.IN_REVIEW if plan.proposal_id else Plan.State.NEEDS_REPLAN)
    elif plan.is_paused:
        set_state(change, Plan.State.PAUSED)
        # Old conversations must not use up their agent's live plans.
        is_idle = progress.is_open(plan) and not (plan.open_triggers or plan.proposal_id or _is_moving(change))
        plan.is_quiet = is_idle and plan.is_paused_by_restore
    elif _is_moving(change):
        set_state(change, Plan.State.RUNNING)
    elif plan.open_triggers:
        set_state(change, Plan.State.NEEDS_REPLAN)
    elif plan.proposal_id or progress.is_open(plan):
        set_state(change, Plan.State.RUNNING)
        plan.is_quiet = plan.proposal_id is None
    elif not joins.ENDED.issuperset((states := progress.states(plan)).values()):
        set_state(change, Plan.State.RUNNING)
    else:
        accept(change, states)
        advance(change)


def _is_moving(change: Change) -> bool:
    plan = change.plan
    return bool(plan.running or change.stored.has_work or change.select(Step, Q(plan=plan.pk) & _MOVING, limit=1))


def _notify_dependents(change: Change) -> None:
    ended, change.ended = change.ended, []
    if change.plan.has_ended:
        return
    ended = [step for step in ended if change.excerpt(step.step_id).dependents.get(step.step_id)]
    if not ended:
        return
    succeeded = [step.step_id for step in ended if step.state == Step.State.SUCCEEDED]
    _consider_dependents(change, succeeded, awaiting=["", *succeeded])
    if others := [step.step_id for step in ended if step.state != Step.State.SUCCEEDED]:
        change.note_possible_blocks()
        _consider_dependents(change, others)


def _consider_dependents(change: Change, ids: list[str], awaiting: list[str] | None = None) -> None:
    dependents = list({dependent for id in ids for dependent in change.graph.dependents.get(id, ())})
    if len(dependents) > LEAST_SLICE:
        waiting = Q(state=Step.State.PENDING) & (Q(awaits__in=awaiting) if awaiting else Q())
        change.defer(Q(step_id__in=dependents, until=None) & waiting)
    else:
        steps = change.steps(dependents, ahead=change.graph.after(dependents)).values()
        pending = (s for s in steps if s.state == Step.State.PENDING and (not awaiting or s.awaits in awaiting))
        change.consider(*sorted(pending, key=lambda step: step.pk))
