"""The Celery tasks: gather a plan's notices into a message, and send messages."""

from celery import shared_task

from approvals.notifications import batches, deliveries
from approvals.notifications.timers import DELIVER, GATHER
from ledger.db.outages import tolerating
from plans.wakeups import topics
from plans.wakeups.bus import wake
from plans.worker.in_flight import draining


@shared_task(name=GATHER)  # type: ignore[untyped-decorator]
@tolerating()
def gather(plan_pk: int) -> None:
    for line in batches.gather(plan_pk):
        wake(topics.task(DELIVER, line))


@shared_task(name=DELIVER)  # type: ignore[untyped-decorator]
@tolerating()
def deliver(line: str) -> None:
    """Make one attempt. The next goes to the back of the queue, so that a backlog keeps no step waiting."""
    if not draining.is_set() and (delivery := deliveries.claim(line)):
        deliveries.attempt(delivery)
        wake(topics.task(DELIVER, line))
