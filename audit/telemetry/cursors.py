"""Sending each plan's events on from where the collector last took them, in one process at a time.

Nothing is queued in memory, so an outage or a restart loses nothing. Only a process that dies between a batch's
sending and its cursor's commit has it sent again.
"""

import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Generic, NamedTuple, TypeVar

from django.db.models import F, QuerySet
from django.utils import timezone

from audit.index import index_for_monitoring
from audit.models import ExportLease, Indexed
from ledger.db.transactions import lock, release_connection, writing

T = TypeVar("T")

BATCH = 200
LEASE = timedelta(seconds=60)  # well over the 10 seconds after which an exporter gives up
RETRY_AFTER = timedelta(seconds=5)
SECONDS_PER_RUN = 4


class Item(NamedTuple, Generic[T]):
    seq: int
    payload: T


# Given a plan's row, the `seq` that has been sent, and how many there is room for: its next items, in order.
Read = Callable[[Indexed, int, int], Sequence[Item[T]]]


def unsent(signal: str) -> QuerySet[Indexed]:
    return Indexed.objects.filter(seq__gt=F(f"{signal}_sent"))


def send_unsent(signal: str, read: Read[T], send: Callable[[list[T]], bool]) -> datetime | None:
    """For a timer. Returns when there will be more to do."""
    more_at, end = index_for_monitoring(), time.monotonic() + SECONDS_PER_RUN
    while unsent(signal).exists():
        if time.monotonic() > end:
            return timezone.now()
        if (lease := _take_lease(signal)) is None:
            return timezone.now() + RETRY_AFTER
        payloads, reached = _next_batch(signal, read)
        release_connection()
        if payloads and not send(payloads):
            with writing():
                lease.update(until=timezone.now() + RETRY_AFTER)
            return timezone.now() + RETRY_AFTER
        with writing():
            lock("index")  # whose holders write the same rows, in another order
            for plan_pk, seq in reached.items():
                behind = Indexed.objects.filter(pk=plan_pk, **{f"{signal}_sent__lt": seq})
                behind.update(**{f"{signal}_sent": seq})
            lease.delete()
    return more_at


def _take_lease(signal: str) -> QuerySet[ExportLease] | None:
    """The query finds it only for as long as it is this process's own."""
    held = ExportLease.objects.filter(signal=signal)
    if held.filter(until__gt=timezone.now()).exists():  # with no write, which would wake every timer
        return None
    with writing():
        lock(f"export:{signal}")
        if held.filter(until__gt=timezone.now()).exists():
            return None
        ExportLease(signal, until := timezone.now() + LEASE).save()
    return held.filter(until=until)


def _next_batch(signal: str, read: Read[T]) -> tuple[list[T], dict[int, int]]:
    """With the `seq` up to which it covers each plan."""
    payloads: list[T] = []
    reached = {}
    for indexed in unsent(signal).select_related("plan__owner").order_by("moved_at", "pk")[:BATCH]:
        room = BATCH - len(payloads)
        items = read(indexed, getattr(indexed, f"{signal}_sent"), room)
        payloads += [item.payload for item in items]
        reached[indexed.pk] = items[-1].seq if len(items) == room else indexed.seq
        if len(items) == room:
            break
    return payloads, reached
