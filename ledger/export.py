"""A stream as JSON Lines that can be verified without this server."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from django.utils import timezone

from ledger.append import RUNTIME, Entry, signed_line
from ledger.chain import EXPORT_END, Line
from ledger.keys import signer
from ledger.models import Stream

BATCH = 500
LINE_COLUMNS = ("text", "stored__text", "hash", "sig", "key")


def export_together(streams: Sequence[Stream]) -> Iterator[str]:
    """One export after another. The first one's closing line names the heads of the others, so that none can be cut."""
    first, *others = streams
    yield from export(first, tree={stream.name: [stream.seq, stream.head] for stream in others})
    for stream in sorted(others, key=lambda stream: stream.name):  # as canonical text has them
        yield from export(stream)


def export(stream: Stream, **closing: Any) -> Iterator[str]:
    """Whole lines, a batch at a time, up to the head that `stream` was read with."""
    key = signer()
    # They come first so that a verifier needs one pass.
    opening: dict[str, Any] = {"handovers": key.handovers} if key.handovers else {}
    for rows in batches(stream, *LINE_COLUMNS):
        lines = [Line(*row)._asdict() for row in rows]
        lines[0] |= opening
        opening = {}
        yield "".join(f"{json.dumps(line)}\n" for line in lines)
    end = signed_line(
        key, stream.name, stream.seq + 1, stream.head, Entry(EXPORT_END, RUNTIME, closing), timezone.now()
    )
    yield f"{json.dumps(end._asdict())}\n"


def batches(stream: Stream, *columns: str) -> Iterator[list[tuple[Any, ...]]]:
    """These columns of the stream's events, in order. No cursor stays open between batches."""
    for after in range(0, stream.seq, BATCH):
        events = stream.events.filter(seq__gt=after, seq__lte=min(after + BATCH, stream.seq))
        if rows := list(events.order_by("seq").values_list(*columns)):
            yield rows
