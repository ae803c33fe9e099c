"""Waking this process's sweep for what cannot wait until it notices by itself."""

from collections.abc import Callable
from datetime import timedelta

from plans.models import Attempt, Gate, Plan, Step
from plans.runtime.base.change import Change

SOON = timedelta(seconds=1)

listeners: list[Callable[[], object]] = []


def is_needed(change: Change) -> bool:
    """Whether the change leaves something that is due now, or soon."""
    tracked, soon = change.stored.tracked, change.now + SOON
    steps = [step for step in tracked(Step) if not step.looking_up]
    rows: list[Plan | Step | Attempt | Gate] = [change.plan, *steps, *tracked(Attempt), *tracked(Gate)]
    return change.is_behind or any(row.due_at and row.due_at < soon for row in rows)


def ring() -> None:
    for listener in listeners:
        listener()
