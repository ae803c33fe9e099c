"""Verifying the streams in the database, while servers go on writing to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db.models import Exists, OuterRef

from ledger.chain import Chain, Line, NewCheck
from ledger.export import LINE_COLUMNS, batches
from ledger.keyring import Keyring
from ledger.keys import Signer
from ledger.models import Event, Stream
from ledger.seals import seal_file, verify_seals

STREAMS_PER_BATCH = 200


@dataclass
class Totals:
    streams: int = 0
    events: int = 0
    purged: int = 0
    gated_attempts: int = 0
    allowed_attempts: int = 0
    seals: int = 0


def verify_database(
    seals: Path | None = None,
    on_event: Callable[[], object] = lambda: None,
    new_check: NewCheck = None,
    on_stream: Callable[[Chain], object] = lambda chain: None,
) -> Totals:
    """Verify every stream, and then the seals: these, or else the data folder's. Raises Broken."""
    totals = Totals()
    for streams in _streams():
        keyring = stored_keyring()  # read after the heads, in case of a rotation meanwhile
        for stream in streams:
            chain = verify_stream(stream, keyring, on_event, new_check)
            if stream.has_more:  # type: ignore[attr-defined]
                raise chain.broken("it is stored, but the stream's head was moved back to before it.")
            on_stream(chain)
            totals.streams += 1
            totals.events += chain.seq
            totals.purged += chain.purged
            totals.gated_attempts += chain.calls.checked
            totals.allowed_attempts += chain.check.checked if chain.check else 0
    path = seals or seal_file()
    if path.exists() and path.stat().st_size:
        totals.seals = verify_seals(path, stored_keyring())
    return totals


def verify_stream(
    stream: Stream, keyring: Keyring, on_event: Callable[[], object] = lambda: None, new_check: NewCheck = None
) -> Chain:
    chain = Chain(keyring, stream.name, new_check)
    for rows in batches(stream, *LINE_COLUMNS, "type", "actor", "at"):
        for *line, type, actor, at in rows:
            event = chain.add(Line(*line))
            if (event["type"], event["actor"], datetime.fromisoformat(event["at"])) != (type, actor, at):
                raise chain.broken("its columns for searching differ from its signed text.", chain.seq)
            on_event()
    if chain.seq < stream.seq:
        raise chain.broken(f"it is missing. The stream's head is at event {stream.seq}.")
    if (chain.head or "") != stream.head:
        raise chain.broken(f"its hash is {chain.head}, and the stream's head is {stream.head}.", chain.seq)
    chain.finish()
    return chain


def stored_keyring() -> Keyring:
    """Unlike `signer`, this takes a wrong key as it is, so that verification names the first event that it fails."""
    return Signer.read(settings.LEDGER_KEY_FILE).keyring


def _streams() -> Iterator[list[Stream]]:
    later = Event.objects.filter(stream=OuterRef("pk"), seq__gt=OuterRef("seq"))
    streams, after = Stream.objects.annotate(has_more=Exists(later)).order_by("pk"), 0
    while batch := list(streams.filter(pk__gt=after)[:STREAMS_PER_BATCH]):
        yield list(batch)
        after = batch[-1].pk
