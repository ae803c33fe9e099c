"""Sending a conversation: ids for its messages, what has yet to arrive, and how much goes in one request."""

import hashlib
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from plangate_client._json import encode, sanitized
from plangate_client.models import Message, Role

_MOST_MESSAGES = 500  # which is all that the server reads
_MOST_BYTES = 2_000_000
_LARGEST_BODY = 9_900_000
_LONGEST = 20_000  # of each end. It is more than the server keeps, so that the cut that shows is the server's


class Outbox:
    """A run's messages, until a request that carried them has been answered."""

    def __init__(self) -> None:
        self._unsent: dict[str, Message] = {}
        self._known: set[str] = set()
        self._lock = threading.Lock()

    def add(self, messages: Iterable[Message]) -> None:
        with self._lock:
            for message in messages:
                if message.id not in self._known and message.text.strip():
                    self._known.add(message.id)
                    self._unsent[message.id] = message

    @contextmanager
    def sending(self) -> Iterator[list[Message]]:
        """They stay, unless the block ends without an error. So requests that overlap all carry them."""
        with self._lock:
            messages = list(self._unsent.values())
        yield messages
        with self._lock:
            for message in messages:
                self._unsent.pop(message.id, None)


class ContentIds:
    """For messages that have no id. Their words are counted, so the same conversation gets the same ids anywhere."""

    def __init__(self) -> None:
        self._counts = Counter[str]()

    def message(self, role: Role, text: str) -> Message:
        name = f"{role}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"
        self._counts[name] += 1
        return Message(f"{name}-{self._counts[name]}", role, text)


def with_messages(body: dict[str, Any], messages: Sequence[Message], on_behalf_of: str | None) -> dict[str, Any]:
    """With the newest messages that fit, since a long conversation must never block a call."""
    body = body | ({"on_behalf_of": sanitized(on_behalf_of)} if on_behalf_of else {})
    if not messages:
        return body
    room, fitting = min(_MOST_BYTES, _LARGEST_BODY - len(encode(body))), []
    for message in reversed(messages[-_MOST_MESSAGES:]):
        text = message.text
        text = text if len(text) <= 2 * _LONGEST else f"{text[:_LONGEST]} […] {text[-_LONGEST:]}"
        sent = sanitized({"id": message.id, "role": message.role, "text": text})
        if (room := room - len(encode(sent)) - 1) < 0:
            break
        fitting.append(sent)
    return body | {"messages": fitting[::-1]}
