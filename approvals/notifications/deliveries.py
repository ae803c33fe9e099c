"""Sending a delivery: claim it, call its receiver outside any transaction, and store how that went."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone, translation

from approvals.notifications import messages
from approvals.notifications.channels import Busy, Gone, Refused, Undelivered
from approvals.notifications.models import Delivery, Silence
from approvals.notifications.receivers import Receiver, everyone
from ledger.db.transactions import lock, release_connection, writing
from ledger.english import english
from plans.models.in_force import in_force
from plans.tools.call import in_thread
from plans.tools.outcomes import Unavailable

BACK_OFF_SECONDS = (5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
LONGEST_SILENCE_SECONDS = 24 * 3600
DEADLINE_SECONDS = 30
# An attempt with no outcome after this long died with its worker, and is made again.
LEASE = timedelta(seconds=DEADLINE_SECONDS + 10)
# A line may occupy one in this many of a worker's threads, so that a receiver that hangs leaves the rest to steps.
THREADS_PER_SEND = 32

logger = logging.getLogger(__name__)


def claim(line: str) -> Delivery | None:
    """Start an attempt at the line's most overdue delivery, unless the line is busy."""
    with writing():
        lock(f"deliveries:{line}")
        now, on_line = timezone.now(), Delivery.objects.filter(line=line)
        if silence := Silence.objects.filter(line=line).first():
            _keep(silence, on_line.due(now).exclude(batch__plan=None), now)
        under_way = on_line.filter(state=Delivery.State.SENDING, due_at__gt=now)
        if under_way.count() >= max(1, settings.CELERY_WORKER_CONCURRENCY // THREADS_PER_SEND):
            return None
        # Two attempts at one post could post it twice, or leave the older words standing.
        free = on_line.due(now).exclude(post__in=under_way.exclude(post=None).values("post"))
        if delivery := free.select_for_update().order_by("due_at").first():
            delivery.state, delivery.tried_at, delivery.due_at = Delivery.State.SENDING, now, now + LEASE
            delivery.attempts += 1
            delivery.save()
        return delivery


def _keep(silence: Silence, due: QuerySet[Delivery], now: datetime) -> None:
    if silence.until is None:
        due.update(state=Delivery.State.DROPPED, error="", due_at=None)
    elif silence.until > now:
        due.update(state=Delivery.State.WAITING, due_at=silence.until)


def attempt(delivery: Delivery) -> None:
    policy = in_force().policy
    receiver, batch = everyone(policy).get(delivery.receiver), delivery.batch
    with translation.override(receiver.language if receiver else None):
        message = receiver.compose(delivery, policy) if receiver else None
    if receiver is None or message is None:
        return _record(delivery, Delivery.State.DROPPED)

    release_connection()
    fault = _send(receiver, delivery, message)
    _heed(delivery, fault)
    if fault is None:
        return _record(delivery, Delivery.State.SENT)
    logger.warning("%s, attempt %s: %s", receiver.name, delivery.attempts, fault)
    is_test = batch.plan_id is None  # someone is waiting for its answer
    if is_test or isinstance(fault, Refused) or delivery.attempts > len(BACK_OFF_SECONDS):
        return _record(delivery, Delivery.State.FAILED, str(fault))
    retry_in = max(BACK_OFF_SECONDS[delivery.attempts - 1], _silence_asked(fault))
    return _record(delivery, Delivery.State.WAITING, str(fault), retry_in)


def _send(receiver: Receiver, delivery: Delivery, message: messages.Message) -> Exception | None:
    """What went wrong, if anything. It has its own thread, because an answer that trickles in trips no timeout."""

    def send() -> str | None:
        with translation.override(receiver.language):  # a channel adds words of its own
            return receiver.send(message)

    sending = in_thread(send)
    try:
        error = sending.exception(DEADLINE_SECONDS)
    except TimeoutError:
        return Undelivered(english("No whole answer came in {seconds} s.").format(seconds=DEADLINE_SECONDS))
    if error is None:
        receiver.note_sent(delivery, sending.result())
    if error is None or isinstance(error, Undelivered | Unavailable):
        return error
    return Undelivered(
        english("Sending failed ({error}).").format(error=type(error).__name__)
    )  # never quoted: it can hold the address


def _heed(delivery: Delivery, fault: Exception | None) -> None:
    """Note what the receiver's answer says of other messages to it."""
    line, silences = delivery.line, Silence.objects.filter(line=delivery.line)
    if isinstance(fault, Gone | Busy):
        until = None if isinstance(fault, Gone) else timezone.now() + timedelta(seconds=_silence_asked(fault))
        with writing():
            lock(f"deliveries:{line}")
            # Attempts overlap, and the longest silence that any was asked for stands.
            if until is None or not silences.exclude(until__lt=until).exists():
                Silence(line, until).save()
    elif fault is None and delivery.batch.plan_id is None:
        with writing():
            silences.delete()


def _silence_asked(fault: Exception) -> float:
    return min(fault.seconds, LONGEST_SILENCE_SECONDS) if isinstance(fault, Busy) else 0


def _record(delivery: Delivery, state: Delivery.State, error: str = "", retry_in: float | None = None) -> None:
    due_at = None if retry_in is None else timezone.now() + timedelta(seconds=retry_in)
    with writing():
        # An attempt that outlived its lease must not overwrite the one that replaced it.
        still_mine = Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts)
        still_mine.update(state=state, error=error, due_at=due_at)
