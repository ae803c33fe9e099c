"""Long polls: waiting for a change without holding a thread or a database connection.

A topic is woken in this process after commit and, on PostgreSQL, in every other through NOTIFY.
"""

import asyncio
import contextlib
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from random import uniform
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async
from django.db import connection, transaction

from ledger.db.outages import report_database
from ledger.db.statements import Statement
from ledger.db.unit import UnitOfWork

if TYPE_CHECKING:
    import psycopg

T = TypeVar("T")

MAX_WAIT = 60
# Finds what no wake-up announced, such as a change made by a command on SQLite. A range, so that waiters drift apart.
RECHECK_SECONDS = (10, 30)
CROWD = 200  # beyond this many waiters each looks less often, and at worst when its time is up

GATES = "gates"

_CHANNEL = "plangate"
_PROCESS = uuid.uuid4().hex
_waiting: defaultdict[str, set[Callable[[], object]]] = defaultdict(set)
_queues: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
_releases: dict[Callable[[], None], None] = {}  # for each wait, the longest first
_lock = threading.Lock()
_closing = threading.Event()


def plan_topic(plan_pk: int) -> str:
    return f"plan:{plan_pk}"


def claims_topic(owner_pk: int, plan_pk: int | None = None) -> str:
    """For an agent that waits for a step of this plan, or of any of its plans."""
    return f"claims:{owner_pk}:{plan_pk or ''}"


def delegate_topic(name: str) -> str:
    """For an agent that waits for a step which is delegated to it."""
    return f"delegate:{name}"


def announce(topics: Collection[str], unit: UnitOfWork | None = None) -> None:
    """Wake the waiters on these topics once the current transaction commits. A `unit` sends what it holds with this."""
    unit = unit or UnitOfWork()
    if unit.database.vendor == "postgresql":
        unit.send(Statement("SELECT pg_notify(%s, %s)", [_CHANNEL, " ".join([_PROCESS, *topics])]))
    transaction.on_commit(lambda: _wake(topics))


async def wait_for(probe: Callable[[], T], topics: Collection[str], seconds: float) -> T:
    """The first true answer of `probe`, or its last once the time is up."""
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    deadline = loop.time() + min(seconds, MAX_WAIT)

    def wake() -> None:
        loop.call_soon_threadsafe(woken.set)

    def release() -> None:
        nonlocal deadline
        deadline = 0
        woken.set()

    with _subscribed(wake, topics), _releasable(release):
        while not (found := await sync_to_async(probe)()) and loop.time() < deadline and not _closing.is_set():
            recheck = uniform(*RECHECK_SECONDS) * max(1, len(_releases) / CROWD)  # noqa: S311
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(min(deadline, loop.time() + recheck)):
                    await woken.wait()
            woken.clear()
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
    _wake_all()


def listen() -> None:
    """Relay other processes' announcements, for ever. Only for PostgreSQL."""
    import psycopg  # large, and the embedded defaults never need it

    while True:
        try:
            with _listening(_CHANNEL) as listener:
                _wake_all()  # for what was announced while nobody listened
                for notice in listener.notifies():
                    sender, *topics = notice.payload.split()
                    if sender != _PROCESS:
                        _wake(topics)
        except psycopg.Error as error:
            report_database(error)
            time.sleep(1)


def can_listen(seconds: float) -> bool:
    """Whether announcements get through. A pooler in transaction mode accepts LISTEN, and then passes nothing on."""
    channel = f"{_CHANNEL}_{uuid.uuid4().hex}"
    with _listening(channel) as listener, connection.cursor() as cursor:
        cursor.execute(f"NOTIFY {channel}")
        return bool(list(listener.notifies(timeout=seconds, stop_after=1)))


@contextlib.contextmanager
def _listening(channel: str) -> Iterator["psycopg.Connection"]:
    import psycopg

    with psycopg.connect(**{**connection.get_connection_params(), "autocommit": True}) as listener:
        listener.execute(f"LISTEN {channel}")
        yield listener


@contextlib.contextmanager
def _subscribed(wake: Callable[[], object], topics: Collection[str]) -> Iterator[None]:
    with _lock:
        for topic in topics:
            _waiting[topic].add(wake)
    try:
        yield
    finally:
        with _lock:
            for topic in topics:
                _waiting[topic].discard(wake)
                if not _waiting[topic]:
                    del _waiting[topic]


@contextlib.contextmanager
def _releasable(release: Callable[[], None]) -> Iterator[None]:
    _releases[release] = None
    try:
        yield
    finally:
        _releases.pop(release, None)


def _wake_all() -> None:
    with _lock:
        topics = list(_waiting)
    _wake(topics)


def _wake(topics: Collection[str]) -> None:
    with _lock:
        for wake in {wake for topic in topics for wake in _waiting.get(topic, ())}:
            wake()
