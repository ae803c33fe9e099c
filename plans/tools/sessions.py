"""This process's MCP sessions: one for each plan and server, all on one event loop that starts with the first."""

import asyncio
import atexit
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from plans.models import Plan, Step

if TYPE_CHECKING:
    from mcp import Client

T = TypeVar("T")

IDLE_SECONDS = 3600
MAX_IDLE = 32

Connect = Callable[["Session"], AbstractAsyncContextManager["Client"]]

logger = logging.getLogger(__name__)


class Key(NamedTuple):
    plan_pk: int
    server: str
    definition: str  # so that no call goes to a server as an earlier policy described it


class Session:
    def __init__(self, key: Key, connect: Connect) -> None:
        self.key, self.users, self.used_at = key, 0, time.monotonic()
        self.writes: set[int] = set()  # the attempts with effects that it has sent
        self.can_hold_state = True
        self._opened: asyncio.Future[Client | Exception] = asyncio.Future()
        self._unneeded = asyncio.Event()
        self._task = asyncio.create_task(self._hold(connect))
        _tasks.add(self._task)
        self._task.add_done_callback(_tasks.discard)

    @property
    def has_opened(self) -> bool:
        return self._opened.done()

    async def client(self) -> "Client":
        opened = await asyncio.shield(self._opened)
        if isinstance(opened, Exception):
            raise opened
        return opened

    def retire(self) -> None:
        """Give it to no further call, and close it once the calls that it has are over."""
        if _sessions.get(self.key) is self:
            del _sessions[self.key]
        if not self.users:
            self._unneeded.set()
            if not self.has_opened:
                self._task.cancel()

    async def _hold(self, connect: Connect) -> None:
        """The SDK must be entered and left by the same task."""
        try:
            async with connect(self) as client:
                self._opened.set_result(client)
                await self._unneeded.wait()
        except Exception as error:
            if not self.has_opened:
                self._opened.set_result(error)
        finally:
            self.retire()


# Changed only on the loop.
_sessions: dict[Key, Session] = {}
_tasks: set[asyncio.Task[None]] = set()

_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()


def run(work: Coroutine[Any, Any, T]) -> T:
    """Do the work on the sessions' loop, and wait for it."""
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="mcp", daemon=True).start()
            atexit.register(close_all)
    return asyncio.run_coroutine_threadsafe(work, _loop).result()


@asynccontextmanager
async def using(key: Key, connect: Connect) -> AsyncIterator[Session]:
    session = _sessions[key] = _sessions.get(key) or Session(key, connect)
    session.users += 1
    try:
        yield session
    finally:
        session.users, session.used_at = session.users - 1, time.monotonic()
        if _sessions.get(key) is not session or not session.has_opened:
            session.retire()
        for surplus in _idle()[MAX_IDLE:]:
            logger.warning("Too many MCP sessions are idle, so plan %s loses its own", surplus.key.plan_pk)
            surplus.retire()


def close_unneeded() -> None:
    """Close the sessions that have long been idle, and those of plans that have no call left to make."""
    if plans := {key.plan_pk for key in _sessions.copy()}:
        if ended := set(Plan.objects.filter(pk__in=plans, ended_at__isnull=False).values_list("pk", flat=True)):
            undoing = Step.objects.filter(plan__in=ended, undoes__isnull=False).exclude(state__in=Step.ENDED)
            ended -= set(undoing.values_list("plan", flat=True))
        run(_close_unneeded(ended))


def close_all() -> None:
    if _tasks:
        run(_close_all())


async def _close_unneeded(ended: set[int]) -> None:
    for session in _idle():
        if session.key.plan_pk in ended or time.monotonic() - session.used_at > IDLE_SECONDS:
            session.retire()


async def _close_all() -> None:
    for session in list(_sessions.values()):
        session.retire()
    if _tasks:
        await asyncio.wait(_tasks, timeout=5)


def _idle() -> list[Session]:
    """The one that was used last comes first."""
    return sorted((session for session in _sessions.values() if not session.users), key=lambda idle: -idle.used_at)
