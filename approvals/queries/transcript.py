"""A run's messages and calls in one order."""

from collections.abc import Sequence
from typing import NamedTuple

from approvals.queries.runs import Line, Place
from plans.models import Message, Plan

MOST_MESSAGES = 100


class Turn(NamedTuple):
    message: Message | None = None
    line: Line | None = None


def interleaved(said: Sequence[Message], places: Sequence[Place], lines: Sequence[Line]) -> list[Turn]:
    """A message was said while its version was active, and so after the call that made that version."""
    turns = [((place.version, 0), Turn(line=line)) for place, line in zip(places, lines, strict=True)]
    turns += [((message.version, message.number), Turn(message)) for message in said]
    return [turn for _, turn in sorted(turns, key=lambda each: each[0])]


def messages_around(plan: Plan, places: Sequence[Place], start: int, end: int) -> list[Message]:
    """The last messages that go with `places[start:end]`. Those after the run's last call go with that."""
    if not plan.message_count:
        return []
    said = plan.messages.filter(version__gte=places[start - 1].version if start else 0)
    said = said.filter(version__lt=places[end - 1].version) if end < len(places) else said
    return list(said.order_by("-number")[:MOST_MESSAGES])[::-1]
