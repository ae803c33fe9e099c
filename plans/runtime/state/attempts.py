"""The end of an attempt: its cost, its fence, and what is known of its outcome."""

from decimal import Decimal
from typing import Any

from django.db.models import Q

from plans.core.evaluation.call_summary import IN_DOUBT, call_in_words
from plans.models import Attempt, Effect, Gate, Step
from plans.runtime.base.change import Change
from plans.runtime.state import children, slots, totals
from plans.runtime.state.gates import open_gate


def stop(change: Change, attempt: Attempt, state: Attempt.State, cost: Decimal, **fields: Any) -> None:
    """Turn a running attempt's reservation into a charge."""
    plan = change.plan
    if change.get(Step, attempt.step_id).undoes_id is None:
        was_full = plan.running >= change.max_parallel
        plan.running -= 1
        plan.reserved -= attempt.cost
        plan.spent += cost
        change.frees_tree |= plan.is_in_tree and is_tree_full(change, besides=1)
        if was_full or (cost < attempt.cost and plan.budget is not None):
            change.wake_claimers()
    change.update(attempt, state=state, cost=cost, ended_at=change.now, **fields)


def is_tree_full(change: Change, besides: int = 0) -> bool:
    """Whether its tree makes as many calls at once as the policy allows. A live child stands for its step."""
    plan, others = change.plan, change.stored.running_elsewhere_in_tree()
    return others + plan.running - bool(plan.root_id) + besides >= change.policy.limits.max_parallel


def fence(change: Change, attempt: Attempt, cause: str) -> None:
    """From now on its result feeds nothing. It keeps its slots, because it may well be running still."""
    stop(change, attempt, Attempt.State.FENCED, children.used_by(change, attempt) if attempt.delegate else attempt.cost)
    if attempt.delegate:  # which makes no call, so nothing more is awaited of it
        slots.free(change, attempt)
        change.update(attempt, due_at=None)
        change.concerns_children = True
    change.record("attempt.fenced", attempt, cause=cause, cost=float(attempt.cost))


def set_outcome(change: Change, attempt: Attempt, outcome: Attempt.Outcome) -> None:
    counts = outcome in Attempt.COUNTED
    if counts != (attempt.outcome in Attempt.COUNTED):
        totals.adjust(attempt, counts=counts)
    change.update(attempt, outcome=outcome)


def attempt_in_doubt(change: Change, step: Step) -> Attempt | None:
    """The row's attempt that is live or may have had an effect. A retry takes over the doubt, so there is one."""
    if not step.attempts or not change.plan.writes:
        return None
    return next(iter(change.select(Attempt, Q(step=step.pk, has_effects=True, outcome=Attempt.Outcome.UNKNOWN))), None)


def effects_of(change: Change, step: Step) -> list[Effect]:
    """Those of every row that has had the step's id."""
    return change.select(Effect, Q(plan=change.plan.pk, step_id=step.step_id))


def ask_if_it_happened(change: Change, attempt: Attempt) -> None:
    if attempt.doubts.open().exists():
        return
    step, preview = change.get(Step, attempt.step_id), attempt.preview
    summary = IN_DOUBT.format(summary=summary_of(change, preview))
    open_gate(change, Gate.Kind.IN_DOUBT, preview, summary, step, attempt=attempt)


def summary_of(change: Change, preview: dict[str, Any]) -> str:
    return call_in_words(change.policy, preview)
