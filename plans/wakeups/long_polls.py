"""Long polls: waiting for a topic without holding a thread or a database connection."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import TypeVar
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async

from plans.wakeups import bus

T = TypeVar("T")

MAX_WAIT = 60

_queues: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
_releases: dict[Callable[[], None], None] = {}  # for each wait, the longest first
_closing = threading.Event()


class Wait:
    """One request's time to wait. Make it in the event loop."""

    def __init__(self, seconds: float) -> None:
        self._loop, self._woken = asyncio.get_running_loop(), asyncio.Event()
        self._deadline = self._loop.time() + seconds

    @contextlib.contextmanager
    def watching(self, topics: Collection[str], since: int | None = None) -> Iterator[None]:
        """Look once inside this before sleeping, or else give the `bus.mark` from before the last look."""
        with bus.subscribed(self.wake, topics, since), _releasable(self._release):
            yield

    @property
    def is_over(self) -> bool:
        return self._loop.time() >= self._deadline or _closing.is_set()

    def wake(self) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._woken.set)

    async def sleep(self) -> None:
        """Until it is woken, or is over."""
        if not self.is_over:
            try:
                async with asyncio.timeout_at(self._deadline):
                    await self._woken.wait()
            except TimeoutError:
                self._deadline = 0  # the loop's timers may fire a moment early
            self._woken.clear()

    def _release(self) -> None:
        self._deadline = 0
        self._woken.set()


async def wait_for(probe: Callable[[], T], topics: Collection[str], seconds: float, delay: float = 0) -> T:
    """The first true answer of `probe`, or its last once the time is up. It looks `delay` seconds after a wake-up."""
    wait = Wait(min(seconds, MAX_WAIT))
    with wait.watching(topics):
        while not (found := await sync_to_async(probe)()) and not wait.is_over:
            await wait.sleep()
            await asyncio.sleep(delay)
        return found


async def wait_in_queue(queue: Hashable, probe: Callable[[], T], topics: Collection[str], seconds: float) -> T | None:
    """As `wait_for`, among waiters that want the same thing. Only the first in the queue is woken to look for it."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + min(seconds, MAX_WAIT)
    turn = _queues.setdefault((loop, queue), asyncio.Lock())
    # Its turn may never come.
    if (turn.locked() or not seconds) and ((found := await sync_to_async(probe)()) or not seconds):
        return found
    try:
        async with asyncio.timeout_at(deadline) as timeout:
            with _releasable(lambda: None if timeout.expired() else timeout.reschedule(0)):
                await turn.acquire()
    except TimeoutError:
        return None
    try:
        return await wait_for(probe, topics, max(deadline - loop.time(), 0))
    finally:
        turn.release()


def release_longest() -> None:
    """End one wait early, because its connection is needed. Call it in the event loop."""
    if release := next(iter(_releases), None):
        del _releases[release]
        release()


def release_all() -> None:
    """End every wait now and from now on, so that the server can stop."""
    _closing.set()
    bus.wake_everyone()


@contextlib.contextmanager
def _releasable(release: Callable[[], None]) -> Iterator[None]:
    _releases[release] = None
    try:
        yield
    finally:
        _releases.pop(release, None)
