"""The work that this process has under way: keeping its leases, and waiting for its end."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Value
from django.db.models.functions import Least
from django.utils import timezone

from ledger.db.transactions import writing
from plans.models import Attempt, Step
from plans.worker.capacity import Demand, Resume, capacity

# A worker that is silent for this long has crashed. Its call has an unknown outcome, and its lookup is made again.
LEASE = timedelta(seconds=8)
RENEW_AFTER = timedelta(seconds=2)

# Set when the process is stopping: calls that are running finish, and no other starts.
draining = threading.Event()


@dataclass(eq=False)
class Job:
    """One call or lookup at a time, for one plan."""

    plan_pk: int
    reserved: Demand | None = None  # what it has capacity for
    leased: Attempt | Step | None = None
    leased_at: datetime = field(default_factory=timezone.now)
    overdue_at: datetime | None = None  # set while it waits for a tool, which may never answer

    def reserve(self, demand: Demand, waiter: Hashable, resume: Resume) -> bool:
        if self.reserved != demand:
            self.release()
            self.reserved = demand if capacity.reserve(demand, waiter, resume) else None
        return self.reserved is not None

    def release(self) -> None:
        reserved, self.reserved = self.reserved, None
        if reserved:
            capacity.release(reserved)

    def hold(self, leased: Attempt | Step, since: datetime) -> None:
        self.leased, self.leased_at = leased, since

    def end(self) -> None:
        self.release()
        with _changed:
            _jobs.discard(self)
            _changed.notify_all()


_jobs: set[Job] = set()
_changed = threading.Condition()


def admit(plan_pk: int, reserved: Demand | None = None) -> Job | None:
    with _changed:
        if draining.is_set():
            return None
        _jobs.add(job := Job(plan_pk, reserved))
        return job


def renew_leases() -> datetime | None:
    """Tell the other processes that this one is alive. It locks no plan, so no busy plan can make it late."""
    now = timezone.now()
    with _changed:
        awaited = _awaited()
    if jobs := [job for job in awaited if job.leased and job.leased_at <= now - RENEW_AFTER]:
        _renew(jobs, now)
    return now if awaited else None


def _renew(jobs: list[Job], now: datetime) -> None:
    leased = [job.leased for job in jobs]
    attempts = Attempt.objects.filter(pk__in=[row.pk for row in leased if isinstance(row, Attempt)])
    lookups = Step.objects.filter(pk__in=[row.pk for row in leased if isinstance(row, Step)], looking_up=True)
    with writing(urgent=True):
        until = timezone.now() + LEASE
        # A fenced attempt that is still out keeps its slots. Waiting for a locked row could deadlock with its plan.
        for rows, due_at in ((attempts, Least("timeout_at", Value(until))), (lookups, until)):
            free = rows.filter(due_at__isnull=False).select_for_update(skip_locked=True, no_key=True)
            rows.filter(pk__in=free.values("pk")).update(due_at=due_at)
    for job in jobs:
        job.leased_at = now


def drain() -> None:
    """Start nothing more, and wait until each call has been stored or has passed its timeout."""
    draining.set()
    with _changed:
        while _awaited():
            _changed.wait(1)


def _awaited() -> list[Job]:
    now = timezone.now()
    return [job for job in _jobs if (job.overdue_at or now) >= now]
