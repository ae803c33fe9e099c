"""Storing that something happened. Who hears of it is worked out later, outside the plan's lock."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from approvals.notifications.models import Notice
from approvals.notifications.receivers import anyone_listens, uses_slack
from approvals.queries.inbox import STUCK_AFTER
from ledger.db.transactions import writing
from plans.models import Gate, Plan
from plans.models.in_force import in_force
from plans.runtime.base.change import Change

# A gate is about to expire in the last part of its life, but no earlier than this before its end.
WARNING_PART, LONGEST_WARNING = 0.25, timedelta(hours=1)
_TYPES = frozenset(Notice.Type.values) - {Notice.Type.DECIDED}
_CLOSINGS = frozenset(f"gate.{state}" for state in Gate.State if state != Gate.State.OPEN)


def store_gate_events(change: Change, **_: object) -> None:
    """Receives `plans.runtime.base.signals.changed`, and so commits with the change or not at all."""
    has_posts = uses_slack(change.policy)
    types = _TYPES | {Notice.Type.DECIDED} if has_posts else _TYPES
    notices = [
        Notice(type=entry.type, plan=change.plan, gate_id=entry.data["gate"], created_at=change.now)
        for entry in change.entries
        if entry.type in types and change.get(Gate, entry.data["gate"]).is_open
    ]
    if has_posts or any(entry.closed for entry in change.policy.notify):
        closed = dict.fromkeys(entry.data["gate"] for entry in change.entries if entry.type in _CLOSINGS)
        notices += [
            Notice(type=Notice.Type.CLOSED, plan=change.plan, gate_id=pk, created_at=change.now) for pk in closed
        ]
    if notices and anyone_listens(change.policy):
        Notice.objects.bulk_create(notices)


def store_reminders() -> datetime | None:
    """Note what time alone has brought about. Constraints keep two timers from noting it twice."""
    if not anyone_listens(in_force().policy):
        return None
    now = timezone.now()
    warnings = list(_warnings(now))
    expiring = [
        Notice(type=Notice.Type.EXPIRING, plan_id=gate.plan_id, gate=gate, created_at=now)
        for at, gate in warnings
        if at <= now
    ]
    if notices := [*expiring, *_stuck(now)]:
        with writing():
            Notice.objects.bulk_create(notices, ignore_conflicts=True)
    return min((at for at, _ in warnings if at > now), default=None)


def _warnings(now: datetime) -> Iterator[tuple[datetime, Gate]]:
    """When to warn of each gate that will soon expire."""
    warned = Notice.objects.filter(type=Notice.Type.EXPIRING, gate=OuterRef("pk"))
    gates = Gate.objects.open().filter(~Exists(warned), expires_at__range=(now, now + LONGEST_WARNING))
    for gate in gates.only("plan", "opened_at", "expires_at").order_by("pk"):
        assert gate.expires_at
        yield gate.expires_at - (gate.expires_at - gate.opened_at) * WARNING_PART, gate


def _stuck(now: datetime) -> Iterator[Notice]:
    told = Notice.objects.filter(plan=OuterRef("pk"), stalled_at=OuterRef("moved_at"))
    asking = Gate.objects.open().filter(plan=OuterRef("pk"))
    plans = Plan.objects.live().filter(~Exists(told), ~Exists(asking), moved_at__lte=now - STUCK_AFTER)
    for plan_pk, moved_at in plans.order_by("pk").values_list("pk", "moved_at"):
        yield Notice(type=Notice.Type.STUCK, plan_id=plan_pk, stalled_at=moved_at, created_at=now)
