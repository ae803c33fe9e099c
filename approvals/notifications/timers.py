"""The timers that keep notifications moving. They never send: workers do."""

from datetime import datetime, timedelta

from django.db.models import Min, Q
from django.utils import timezone

from approvals.notifications import batches
from approvals.notifications.models import Batch, Delivery, Notice
from ledger.db.transactions import writing
from plans.wakeups import topics
from plans.wakeups.bus import wake

GATHER = "plangate.gather_notices"
DELIVER = "plangate.deliver"

KEPT = timedelta(days=30)


def wake_workers() -> datetime | None:
    now = timezone.now()
    for plan_pk in batches.settled_plans(now):
        wake(topics.task(GATHER, plan_pk))
    for line in Delivery.objects.due(now).values_list("line", flat=True).distinct():
        wake(topics.task(DELIVER, line))
    if Notice.objects.filter(batch=None).exists():
        return now
    first: datetime | None = Delivery.objects.filter(due_at__isnull=False).aggregate(at=Min("due_at"))["at"]
    return first


def forget_old() -> None:
    # A live plan keeps its notices, which are how a stall is known to have been told.
    over = Q(plan=None) | Q(plan__ended_at__isnull=False)
    with writing():
        Batch.objects.filter(over, created_at__lt=timezone.now() - KEPT).delete()
