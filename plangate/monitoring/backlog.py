"""Work that should have been done by now. With healthy workers and timers there is next to none."""

from datetime import datetime, timedelta

from django.db.models import Exists, Min, Q

from plans.models import Attempt, Gate, Plan, Slot, Step

OVERDUE_AFTER = timedelta(seconds=10)


def overdue_timers(now: datetime) -> int:
    """Timeouts, retries, expiries and deadlines that nothing has acted on."""
    late = Q(due_at__lte=now - OVERDUE_AFTER)
    return sum(model.objects.filter(late).count() for model in (Attempt, Gate, Plan, Step))


def longest_wait(now: datetime, *, by_worker: bool) -> float:
    """How many seconds a plan has stood still with a step that could start.

    A step that may be waiting its turn, behind its own plan's calls or for a resource, says nothing about its runner.
    """
    free = Step.objects.startable().filter(Q(resources=[]) | ~Exists(Slot.objects.all()), plan__running=0)
    return age(free.filter(by_worker=by_worker).aggregate(since=Min("plan__moved_at"))["since"], now)


def age(since: datetime | None, now: datetime) -> float:
    return max((now - since).total_seconds(), 0) if since else 0
