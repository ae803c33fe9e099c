"""A delegated step's side of its child plan: the child's start and end, and the time that it may take."""

from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Max, Q

from ledger.models import SYSTEM, Event
from plans.core.plan.results import Failure, Result
from plans.models import Attempt, Gate, Plan, Slot, Step
from plans.queries import lineage, reasons
from plans.runtime.base.change import Change

_RELEASES = ["gate.approved", "gate.rejected", "gate.expired", "gate.void", "plan.pause_lifted", "halt.lifted"]


class Ending(NamedTuple):
    """How a child has ended, for the change to its parent."""

    plan_id: str
    state: str
    spent: Decimal
    head: dict[str, Any]
    result: Any
    evidence: str

    def as_result(self) -> Result:
        if self.state == Plan.State.SUCCEEDED:
            return Result.model_construct(status="succeeded", output=self.result, cost=float(self.spent))
        failure = Failure(kind="business", code=f"child_{self.state}", message=self.evidence)
        return Result.model_construct(status="failed", failure=failure, cost=float(self.spent))


def child_of(change: Change, attempt: Attempt) -> Plan | None:
    return Plan.objects.filter(parent_attempt=attempt).first() if attempt.delegate and change.plan.child_count else None


def used_by(change: Change, attempt: Attempt) -> Decimal:
    """What a delegated attempt costs if it is cut short now. Its child corrects that as results come in."""
    child = child_of(change, attempt)
    return child.spent + child.reserved if child else Decimal(0)


def hand_down_slots(change: Change, attempt: Attempt) -> None:
    """A call below may still be out, under a slot that this attempt lent it. That call then keeps the slot."""
    if child := child_of(change, attempt):
        out = Attempt.objects.filter(plan__in=child.subtree(), holds_slots=True, due_at__isnull=False)
        if last := out.order_by("timeout_at").last():
            Slot.objects.filter(attempt=attempt).update(attempt=last)


def extend_for_people(change: Change, attempt: Attempt) -> bool:
    """Count a delegated attempt's time from its child's last wait for a person. Returns whether any is left."""
    child = child_of(change, attempt)
    if child is None or child.has_ended:
        return False
    spec = change.spec(change.get(Step, attempt.step_id))
    live, timeout = child.subtree().filter(ended_at=None), timedelta(seconds=spec.budget.timeout)
    is_waiting = Gate.objects.open().filter(plan__in=live).exists() or any(map(_is_held_up, live))
    streams = [SYSTEM, *child.subtree().values_list("plan_id", flat=True)]
    pauses = Q(stream__name__in=child.above.values("plan_id"), type__in=["plan.pause_lifted", "version.rejected"])
    lately = Event.objects.filter(Q(stream__name__in=streams, type__in=_RELEASES) | pauses, at__gt=change.now - timeout)
    since = change.now if is_waiting else lately.aggregate(last=Max("at"))["last"]
    if since:
        change.update(attempt, timeout_at=since + timeout, due_at=since + timeout)
    return since is not None


def _is_held_up(plan: Plan) -> bool:
    """By a person. Its own agent's pause does not count, or that could keep the step for ever."""
    above = lineage.above(plan)
    is_paused = plan.paused_by_id not in (None, plan.owner_id) or above.is_paused
    return is_paused or reasons.why_stopped(plan) is not None
