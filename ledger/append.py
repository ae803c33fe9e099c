"""Adding events to a stream, in the transaction of the change that they record."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from django.utils import timezone

from ledger.canonical import canonical, sha256
from ledger.keys import signer
from ledger.models import SYSTEM, Event, EventData, Stream
from ledger.transactions import writing
from ledger.types import EventType

RUNTIME = "plangate"  # the actor of what nobody asked for, and so no user's name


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
    key = signer()
    stream, _ = Stream.objects.select_for_update().get_or_create(name=name)
    seq, head, events, texts = stream.seq, stream.head, [], []
    for entry in entries:
        # The salt keeps purged data from being guessed from its hash.
        texts.append(canonical({**entry.data, "salt": secrets.token_hex(16)}))
        seq += 1
        text = canonical(
            {
                "stream": name,
                "seq": seq,
                "at": rfc3339(at),
                "type": entry.type,
                "actor": entry.actor,
                "version": entry.version,
                "step": entry.step,
                "attempt": entry.attempt,
                "data_hash": sha256(texts[-1]),
                "prev": head or None,
            }
        )
        head = sha256(text)
        searchable = {"stream_id": stream.pk, "seq": seq, "at": at, "type": entry.type, "actor": entry.actor}
        events.append(Event(**searchable, text=text, hash=head, sig=key.sign(text), key=key.id))
    Event.objects.bulk_create(events, batch_size=500)
    stored = [EventData(event_id=event.pk, text=text) for event, text in zip(events, texts, strict=True)]
    EventData.objects.bulk_create(stored, batch_size=500)
    Stream.objects.filter(pk=stream.pk).update(seq=seq, head=head)


def record(type: EventType, actor: str, **data: Any) -> None:
    """Add one event to the system stream."""
    with writing():
        append(SYSTEM, [Entry(type, actor, data)], timezone.now())
