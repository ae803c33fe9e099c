"""Gathering a plan's notices into one delivery for each receiver."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max, Min, Q

from approvals.notifications.models import Burst, Delivery, Notice
from approvals.notifications.news import News
from approvals.notifications.receivers import everyone
from ledger.db.transactions import lock, writing
from plans.policies import in_force

# A burst is over when its plan has been quiet this long, or when its first notice has waited long enough.
QUIET, LONGEST_WAIT = timedelta(seconds=3), timedelta(seconds=30)


def settled_plans(now: datetime) -> list[int]:
    plans = Notice.objects.filter(burst=None).values("plan").annotate(first=Min("created_at"), last=Max("created_at"))
    over = Q(last__lte=now - QUIET) | Q(first__lte=now - LONGEST_WAIT)
    return [row["plan"] for row in plans.filter(over)]


def gather(plan_pk: int) -> set[str]:
    """Returns the lines on which something now waits to be sent."""
    news = News.load(plan_pk, Notice.objects.filter(plan=plan_pk, burst=None), in_force().policy)
    if not news.notices:
        return set()
    # Before the transaction: for many gates and people this is slow, and on SQLite every plan would wait.
    audience = [r for r in everyone(news.policy).values() if any(r.hears(notice, news) for notice in news.notices)]
    with writing():
        lock(f"notices:{plan_pk}")
        burst = Burst.objects.create(plan=news.plan, created_at=news.now)
        taken = Notice.objects.filter(pk__in=[notice.pk for notice in news.notices], burst=None).update(burst=burst)
        if taken < len(news.notices):  # another worker was first
            transaction.set_rollback(True)
            return set()
        Delivery.objects.bulk_create(
            Delivery(burst=burst, receiver=receiver.key, line=receiver.line, due_at=news.now) for receiver in audience
        )
    return {receiver.line for receiver in audience}
