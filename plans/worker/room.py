"""The limit on one process's running calls, and the line of those that found no room."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from django.conf import settings

AGENTS_SHARE = 3 / 4
TOOLS_SHARE = 1 / 2  # less, so that an agent whose tool hangs can still call its others


class Need(NamedTuple):
    """Whose call it is, and of what. A lookup may call several tools, one after another."""

    agent_pk: int
    tools: frozenset[str]


# Starts the work that waited, for which a place has been taken.
Resume = Callable[[Need], object]


class Room:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._agents: Counter[int] = Counter()
        self._tools: Counter[str] = Counter()
        self._lines: dict[Need, dict[Hashable, Resume]] = {}

    def take(self, need: Need, waiter: Hashable, resume: Resume) -> bool:
        """Take a place, or else join the line. Nobody in line would fit, so taking one passes nobody."""
        with self._lock:
            if fits := self._fits(need):
                self._count(need, 1)
            else:
                self._lines.setdefault(need, {}).setdefault(waiter, resume)
            return fits

    def leave(self, need: Need) -> None:
        """The place goes to the agent that has the fewest, and among equals to each in turn."""
        served = []
        with self._lock:
            self._count(need, -1)
            while fitting := [each for each in self._lines if self._fits(each)]:
                chosen = min(fitting, key=lambda each: self._agents[each.agent_pk])
                line = self._lines.pop(chosen)
                served.append((line.pop(next(iter(line))), chosen))
                if line:
                    self._lines[chosen] = line
                self._count(chosen, 1)
        for resume, chosen in served:
            resume(chosen)

    def is_in_line(self, waiter: Hashable, tool: str | None = None) -> bool:
        with self._lock:
            return any(waiter in line and tool in (None, *need.tools) for need, line in self._lines.items())

    def _fits(self, need: Need) -> bool:
        limit: int = settings.CELERY_WORKER_CONCURRENCY
        return (
            self._agents.total() < limit
            and self._agents[need.agent_pk] < max(1, int(limit * AGENTS_SHARE))
            and all(self._tools[tool] < max(1, int(limit * TOOLS_SHARE)) for tool in need.tools)
        )

    def _count(self, need: Need, by: int) -> None:
        self._agents[need.agent_pk] += by
        self._tools.update(dict.fromkeys(need.tools, by))


room = Room()
