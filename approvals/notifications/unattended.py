"""Noting, once for each gate, that the people who are present cannot meet it."""

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from approvals.notifications.models import Notice
from approvals.notifications.receivers import anyone_listens
from approvals.queries.open_gates import OpenGates
from ledger.db.transactions import writing
from plans.core.policy.document import Policy
from plans.models import Gate
from plans.models.in_force import in_force
from plans.wakeups.bus import wake

ATTENDANCE = "attendance"  # a topic: who is present, or who may decide, has changed
_INSERTED_AT_ONCE = 500


def wake_gate_pages(**_: object) -> None:
    """Receives the signals that a person has changed, gone away or come back."""
    wake(ATTENDANCE)


def check_all_gates(after: Policy | None = None, **_: object) -> None:
    """Receives the signals that a person or their absence has changed, and that the policy `after` is being applied."""
    if anyone_listens(policy := after or in_force().policy):
        _store(Gate.objects.all(), policy)


def check_new_gates(plan_pk: int, policy: Policy) -> None:
    """Of the gates whose notices are about to be gathered, so that it goes out in the same message."""
    fresh = Notice.objects.filter(plan=plan_pk, batch=None)
    if (untold := fresh.filter(type=Notice.Type.UNATTENDED)).exists():
        # Someone may have come back at once, and nobody would then hear this gate's only notice.
        still = OpenGates(Gate.objects.open().filter(pk__in=untold.values("gate")), policy, timezone.now()).unattended()
        if attended := set(untold.values_list("gate", flat=True)).difference(still):
            with writing():
                untold.filter(gate__in=attended).delete()
    _store(Gate.objects.filter(pk__in=fresh.values("gate")), policy)


def _store(gates: QuerySet[Gate], policy: Policy) -> None:
    told = Notice.objects.filter(type=Notice.Type.UNATTENDED, gate=OuterRef("pk"))
    gates, now = gates.filter(~Exists(told), state=Gate.State.OPEN), timezone.now()
    if found := set(OpenGates(gates, policy, now).unattended()):
        notices = [
            Notice(type=Notice.Type.UNATTENDED, plan_id=plan_pk, gate_id=pk, created_at=now)
            for pk, plan_pk in gates.order_by("pk").values_list("pk", "plan")
            if pk in found
        ]
        with writing():
            Notice.objects.bulk_create(notices, _INSERTED_AT_ONCE, ignore_conflicts=True)
