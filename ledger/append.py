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

from ledger.canonical import canonical, sha256
from ledger.chain import Line
from ledger.db import rows
from ledger.db.transactions import writing
from ledger.keys import Signer, signer
from ledger.models import SYSTEM, Event, EventData, Stream
from ledger.types import EventType

RUNTIME = "plangate"  # the actor of what nobody asked for, and so no user's name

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
    stream = (
        rows.fetch(Stream, "name", name, lock=True) or Stream.objects.select_for_update().get_or_create(name=name)[0]
    )
    key = signer()
    seq, head, events, texts = stream.seq, stream.head, [], []
    for entry in entries:
        seq += 1
        line = signed_line(key, name, seq, head, entry, at)
        head = line.hash
        searchable = {"stream_id": stream.pk, "seq": seq, "at": at, "type": entry.type, "actor": entry.actor}
        events.append(Event(**searchable, text=line.event, hash=head, sig=line.sig, key=line.key))
        texts.append(str(line.data))
    rows.insert(events)
    stored = [EventData(event_id=event.pk, text=text) for event, text in zip(events, texts, strict=True)]
    rows.insert(stored)
    stream.seq, stream.head = seq, head
    rows.save(stream, ["seq", "head"])
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(partial(_log, name, entries, seq - len(entries) + 1))


def _log(stream: str, entries: Sequence[Entry], first_seq: int) -> None:
    """Only what a purge would leave: an event's data is never logged."""
    for seq, entry in enumerate(entries, first_seq):
        where = {"plan": None if stream == SYSTEM else stream, "seq": seq, "version": entry.version}
        fields = {"type": entry.type, **where, "step": entry.step, "attempt": entry.attempt, "actor": entry.actor}
        logger.info("event", extra={"fields": fields})


def signed_line(key: Signer, stream: str, seq: int, prev: str, entry: Entry, at: datetime) -> Line:
    # The salt keeps purged data from being guessed from its hash.
    data = canonical({**entry.data, "salt": secrets.token_hex(16)})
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
