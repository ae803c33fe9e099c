"""The limit on one process's running calls, and the queue of those that found no capacity."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from django.conf import settings

AGENTS_SHARE = 3 / 4
TOOLS_SHARE = 1 / 2  # less, so that an agent whose tool hangs can still call its others


class Demand(NamedTuple):
    """Whose call it is, and of what. A lookup may call several tools, one after another."""

    agent_pk: int
    tools: frozenset[str]


# Starts the work that waited, for which a place has been taken.
Resume = Callable[[Demand], object]


class Capacity:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._agents: Counter[int] = Counter()
        self._tools: Counter[str] = Counter()
        self._queues: dict[Demand, dict[Hashable, Resume]] = {}

    def reserve(self, demand: Demand, waiter: Hashable, resume: Resume) -> bool:
        """Take a place, or else join the queue. Nothing that is queued would fit, so this overtakes nothing."""
        with self._lock:
            if fits := self._fits(demand):
                self._count(demand, 1)
            else:
                self._queues.setdefault(demand, {}).setdefault(waiter, resume)
            return fits

    def release(self, demand: Demand) -> None:
        """The place goes to the agent that has the fewest, and among equals to each in turn."""
        served = []
        with self._lock:
            self._count(demand, -1)
            while fitting := [each for each in self._queues if self._fits(each)]:
                chosen = min(fitting, key=lambda each: self._agents[each.agent_pk])
                queue = self._queues.pop(chosen)
                served.append((queue.pop(next(iter(queue))), chosen))
                if queue:
                    self._queues[chosen] = queue
                self._count(chosen, 1)
        for resume, chosen in served:
            resume(chosen)

    def is_queued(self, waiter: Hashable, tool: str | None = None) -> bool:
        with self._lock:
            return any(waiter in queue and tool in (None, *demand.tools) for demand, queue in self._queues.items())

    def _fits(self, demand: Demand) -> bool:
        limit: int = settings.CELERY_WORKER_CONCURRENCY
        return (
            self._agents.total() < limit
            and self._agents[demand.agent_pk] < max(1, int(limit * AGENTS_SHARE))
            and all(self._tools[tool] < max(1, int(limit * TOOLS_SHARE)) for tool in demand.tools)
        )

    def _count(self, demand: Demand, by: int) -> None:
        self._agents[demand.agent_pk] += by
        self._tools.update(dict.fromkeys(demand.tools, by))


capacity = Capacity()
