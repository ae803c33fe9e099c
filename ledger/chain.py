"""Verifying one stream, an event at a time. No Django: this also runs offline."""

import json
from collections.abc import Callable
from typing import Any, Final, NamedTuple, Protocol

from ledger.canonical import sha256
from ledger.errors import Broken
from ledger.gated import GatedCalls
from ledger.keyring import Keyring
from ledger.tree_links import Links

EXPORT_END: Final = "export.end"


class Line(NamedTuple):
    """An event as it is exported."""

    event: str
    data: str | None
    hash: str
    sig: str
    key: str


class Check(Protocol):
    """A check of one stream that needs more than the ledger knows, such as the bounds of an allowance."""

    checked: int

    def objection(self, event: dict[str, Any], data_text: str) -> str | None: ...


NewCheck = Callable[[], Check] | None


class Chain:
    def __init__(self, keyring: Keyring, stream: str | None = None, new_check: NewCheck = None) -> None:
        self.keyring, self.stream = keyring, stream
        self.check = new_check() if new_check else None
        self.seq = 0
        self.head: str | None = None
        self.purged = 0
        self.calls = GatedCalls()
        self.links = Links()
        self._unexplained: int | None = None  # the first event whose data is gone, with no purge after it yet

    def add(self, line: Line) -> dict[str, Any]:
        """The next event's fields. Raises Broken if it is not the next event."""
        if sha256(line.event) != line.hash:
            raise self.broken("its text does not have the hash that is stored with it.")
        if objection := self.keyring.objection(line.event, line.sig, line.key):
            raise self.broken(objection)
        try:
            event: dict[str, Any] = json.loads(line.event)
            self._check_place(event)
            self._check_data(event, line.data)
            self.links.note(event, line.data, line.hash)
        except (KeyError, TypeError, ValueError, ArithmeticError):
            raise self.broken("it is signed, but it is not a well-formed event.") from None
        self.seq, self.head = self.seq + 1, line.hash
        return event

    def finish(self) -> None:
        if self._unexplained:
            raise self.broken("its data is missing, and no purge is on record.", self._unexplained)

    def broken(self, cause: str, seq: int | None = None) -> Broken:
        place = f"Event {seq or self.seq + 1}"
        return Broken(f"{place} of {self.stream}" if self.stream else place, cause)

    def _check_place(self, event: dict[str, Any]) -> None:
        self.stream = self.stream or event["stream"]
        if event["stream"] != self.stream:
            raise self.broken(f"it belongs to the stream {event['stream']}.")
        if event["seq"] != self.seq + 1:
            raise self.broken(f"it is missing or out of order: event {event['seq']} stands in its place.")
        if event["prev"] != self.head:
            raise self.broken(f"it follows the hash {event['prev']}, and the event before it has {self.head}.")

    def _check_data(self, event: dict[str, Any], data: str | None) -> None:
        if event["type"] == "plan.purged":
            self._unexplained = None
        if data is None:
            self.purged += 1
            self._unexplained = self._unexplained or self.seq + 1
        elif sha256(data) != event["data_hash"]:
            raise self.broken("its data was altered.")
        elif objection := self.calls.objection(event, data) or (self.check and self.check.objection(event, data)):
            raise self.broken(objection)
