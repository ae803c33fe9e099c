"""Seals: signed lists of stream heads, in a file outside the database.

A chain cannot show that its own tail was cut off, or that it once existed. A seal can. Each holds the streams that
moved since the one before, and that one's hash.
"""

import json
import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from django.conf import settings
from django.db.models import F
from django.utils import timezone
from filelock import FileLock

from ledger.append import rfc3339
from ledger.canonical import canonical, sha256
from ledger.db.transactions import writing
from ledger.errors import Broken
from ledger.keyring import Keyring
from ledger.keys import signer
from ledger.models import Event, Stream

HEADS_PER_SEAL = 200


def seal_file() -> Path:
    return Path(settings.LEDGER_KEY_FILE).with_name("seals.jsonl")


def seal() -> int:
    """Seal the streams that have moved, or all of them in a new file. Returns how many."""
    path, count, after = seal_file(), 0, 0
    with FileLock(path.with_suffix(".lock")), path.open("a+b") as file:
        prev = _resume(file)
        moved = (Stream.objects.filter(seq__gt=F("sealed")) if prev else Stream.objects.all()).order_by("pk")
        while streams := list(moved.filter(pk__gt=after)[:HEADS_PER_SEAL]):
            key, heads = signer(), {stream.name: [stream.seq, stream.head] for stream in streams}
            text = canonical({"type": "seal", "at": rfc3339(timezone.now()), "heads": heads, "prev": prev})
            file.write(f"{json.dumps({'seal': text, 'sig': key.sign(text), 'key': key.public.id})}\n".encode())
            file.flush()
            os.fsync(file.fileno())
            _mark_sealed(streams)
            prev, count, after = sha256(text), count + len(streams), streams[-1].pk
    return count


def verify_seals(path: Path, keyring: Keyring) -> int:
    """Check that the database still holds every head that was sealed. Returns the number of seals."""
    number = 0
    for number, fields in enumerate(_read(path, keyring), 1):
        heads = fields["heads"]
        seqs, hashes = zip(*heads.values(), strict=True)
        events = Event.objects.filter(stream__name__in=heads, seq__in=set(seqs), hash__in=hashes)
        found = set(events.values_list("stream__name", "seq", "hash"))
        for name, (seq, hash) in heads.items():
            if (name, seq, hash) not in found:
                cause = f"seal {number} of {fields['at']} holds it, but {_fate(name, seq)}."
                raise Broken(f"Event {seq} of {name}", cause)
    return number


def _fate(name: str, seq: int) -> str:
    last = Event.objects.filter(stream__name=name).order_by("-seq").values_list("seq", flat=True).first()
    if last is None:
        return "the stream was deleted"
    return f"the stream was rolled back to event {last}" if last < seq else "the stream was rolled back and rewritten"


def _read(path: Path, keyring: Keyring) -> Iterator[dict[str, Any]]:
    prev = None
    with path.open("rb") as file:
        for number, raw in enumerate(file, 1):
            if not raw.endswith(b"\n"):
                return  # it is being written, or a crash tore it
            place = f"Seal {number} in {path}"
            try:
                line = json.loads(raw)
                if objection := keyring.objection(line["seal"], line["sig"], line["key"]):
                    raise Broken(place, objection)
                fields = json.loads(line["seal"])
                if fields["type"] != "seal" or fields["prev"] != prev:
                    raise Broken(place, "it does not follow the seal before it, so one was removed or moved.")
            except (AttributeError, KeyError, TypeError, ValueError):
                raise Broken(place, "it is not a seal.") from None
            prev = sha256(line["seal"])
            yield fields


def _resume(file: BinaryIO) -> str | None:
    """The hash of the last seal, once any line that a crash tore has been dropped."""
    if not os.fstat(file.fileno()).st_size:
        return None
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end, size = content.rfind(b"\n") + 1, len(content)
        last = content[content.rfind(b"\n", 0, max(end - 1, 0)) + 1 : end]
    if end < size:
        file.truncate(end)
    try:
        return sha256(json.loads(last)["seal"]) if last else None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Broken(f"The last line of {file.name}", "it is not a seal. Move the file aside to start anew.") from None


def _mark_sealed(streams: list[Stream]) -> None:
    for stream in streams:
        stream.sealed = stream.seq
    with writing():
        Stream.objects.bulk_update(streams, ["sealed"])
