"""Adding events to a stream, in the transaction of the change that they record."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from ledger.canonical import canonical, canonical_object, sha256
from ledger.chain import Line
from ledger.db.statements import Statement, table
from ledger.db.transactions import writing
from ledger.db.unit import UnitOfWork
from ledger.keys import Signer, signer
from ledger.models import SYSTEM, Event, Stream
from ledger.types import EventType

RUNTIME = "plangate"  # the actor of what nobody asked for, and so no user's name

_BATCH = 500

logger = logging.getLogger("plangate.event")


@dataclass(frozen=True)
class Entry:
    type: EventType
    actor: str
    data: dict[str, Any] = field(default_factory=dict)
    version: int | None = None
    step: str | None = None
    attempt: int | None = None


def rfc3339(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def append(name: str, entries: Sequence[Entry], at: datetime) -> None:
    """Call inside `writing()`, and last: the stream is the final lock in the order."""
    unit = UnitOfWork()
    with unit.working():
        append_to(unit, unit.track(Stream.objects.select_for_update().get_or_create(name=name)[0]), entries, at)


def append_to(unit: UnitOfWork, stream: Stream, entries: Sequence[Entry], at: datetime) -> None:
    """For a caller whose own lock keeps every other writer from the stream."""
    key, head, first = signer(), stream.head, stream.seq + 1
    events, texts = [], []
    for seq, entry in enumerate(entries, first):
        line = signed_line(key, stream.name, seq, head, entry, at)
        head = line.hash
        events.append((seq, entry.type, entry.actor, line.event, head, line.sig))
        texts.append((seq, line.data and unit.shortened(stream.name, line.data)))
    shared = {"stream": stream.pk, "at": at, "key": key.public.id}
    for start in range(0, len(entries), _BATCH):
        batch = slice(start, start + _BATCH)
        unit.queue(table(Event).insert_many(shared, ("seq", "type", "actor", "text", "hash", "sig"), events[batch]))
        unit.queue(_insert_data(stream, texts[batch]))
    unit.update(stream, seq=stream.seq + len(entries), head=head)
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(partial(_log, stream.name, entries, first))


def _insert_data(stream: Stream, texts: Sequence[tuple[int, str | None]]) -> Statement:
    """Each finds its event by `seq`, so that nothing has to wait for the events' numbers."""
    each = "((SELECT id FROM ledger_event WHERE stream_id = %s AND seq = %s), %s)"
    sql = f"INSERT INTO ledger_eventdata (event_id, text) VALUES {', '.join([each] * len(texts))}"  # noqa: S608
    return Statement(sql, [value for seq, text in texts for value in (stream.pk, seq, text)])


def _log(stream: str, entries: Sequence[Entry], first_seq: int) -> None:
    """Only what a purge would leave: an event's data is never logged."""
    for seq, entry in enumerate(entries, first_seq):
        where = {"plan": None if stream == SYSTEM else stream, "seq": seq, "version": entry.version}
        fields = {"type": entry.type, **where, "step": entry.step, "attempt": entry.attempt, "actor": entry.actor}
        logger.info("event", extra={"fields": fields})


def signed_line(key: Signer, stream: str, seq: int, prev: str, entry: Entry, at: datetime) -> Line:
    # The salt keeps purged data from being guessed from its hash.
    data = canonical_object({**entry.data, "salt": secrets.token_hex(16)})
    text = canonical(
        {
            "stream": stream,
            "seq": seq,
            "at": rfc3339(at),
            "type": entry.type,
            "actor": entry.actor,
            "version": entry.version,
            "step": entry.step,
            "attempt": entry.attempt,
            "data_hash": sha256(data),
            "prev": prev or None,
        }
    )
    return Line(text, data, sha256(text), key.sign(text), key.public.id)


def record(type: EventType, actor: str, **data: Any) -> None:
    """Add one event to the system stream."""
    with writing():
        append(SYSTEM, [Entry(type, actor, data)], timezone.now())
