"""Write transactions, and named locks inside them."""

import hashlib
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from django.db import connection, transaction

# PostgreSQL's timeouts. A process that froze in a transaction loses it before those who wait for its locks give up.
IDLE_SECONDS = 5
LOCK_SECONDS = 15
SHORT_LOCK_SECONDS = 0.5

_has_short_timeout = ContextVar("has_short_timeout", default=False)


class _Snapshot(threading.local):
    is_open = False


_snapshot = _Snapshot()


class _FairLock:
    """A lock that is granted in the order asked, the urgent first. SQLite's own waiting lets a quiet writer starve."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._is_held = False
        self._urgent: deque[threading.Event] = deque()
        self._others: deque[threading.Event] = deque()

    @contextmanager
    def held(self, *, urgent: bool) -> Iterator[None]:
        with self._guard:
            granted = threading.Event() if self._is_held else None
            self._is_held = True
            if granted:
                (self._urgent if urgent else self._others).append(granted)
        if granted:
            granted.wait()
        try:
            yield
        finally:
            with self._guard:
                if waiting := self._urgent or self._others:
                    waiting.popleft().set()
                else:
                    self._is_held = False


_writers = _FairLock()


@contextmanager
def writing(*, urgent: bool = False) -> Iterator[None]:
    """A transaction that will write. Inside another, it is a savepoint. People and leases are `urgent`."""
    with writing_without_timeouts(urgent=urgent) as settings:
        _execute(settings)
        yield


@contextmanager
def writing_without_timeouts(*, urgent: bool = False) -> Iterator[list[str]]:
    """As `writing`. It gives the statements that set the timeouts, to be sent ahead of the first query, in its trip."""
    outermost, is_sqlite = not connection.in_atomic_block, connection.vendor == "sqlite"
    queue = _writers.held(urgent=urgent) if outermost and is_sqlite else nullcontext()
    lock_seconds = SHORT_LOCK_SECONDS if _has_short_timeout.get() else LOCK_SECONDS
    with _outside_snapshot(), queue, transaction.atomic():
        yield _timeouts(lock_seconds, IDLE_SECONDS) if outermost else []


def lift_timeouts() -> None:
    """For an operator's transaction, which may be very large."""
    _execute(_timeouts(0, 0))


@contextmanager
def short_lock_timeout() -> Iterator[None]:
    """For a caller that will try again: a transaction begun in here waits only briefly for a lock."""
    token = _has_short_timeout.set(True)
    try:
        yield
    finally:
        _has_short_timeout.reset(token)


def is_lock_timeout(error: BaseException) -> bool:
    return getattr(error.__cause__, "sqlstate", None) == "55P03"


def _timeouts(lock_seconds: float, idle_seconds: float) -> list[str]:
    # For the transaction alone: a pooler refuses options on connecting, and hands a session's settings to others.
    settings = {"lock_timeout": lock_seconds, "idle_in_transaction_session_timeout": idle_seconds}
    statements = [f"SET LOCAL {name} = {seconds * 1000:.0f}" for name, seconds in settings.items()]
    return statements if connection.vendor == "postgresql" else []


def _execute(statements: list[str]) -> None:
    if statements:
        with connection.cursor() as cursor:
            cursor.execute(";".join(statements))


def lock(name: str) -> None:
    """Hold `name` until the transaction ends. On SQLite a writer already holds everything."""
    if connection.vendor == "postgresql":
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [key])


def release_connection() -> None:
    """Give this thread's connection back to the pool before a long wait. SQLite has no pool, and is slow to open."""
    if connection.vendor == "postgresql" and not (connection.in_atomic_block or _snapshot.is_open):
        connection.close()


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads that all see the database at one moment. It keeps no writer waiting.

    A `writing` inside it is committed, and the reads after that see a later moment.
    """
    if connection.in_atomic_block or _snapshot.is_open:
        yield
        return
    _begin_snapshot()
    try:
        yield
    finally:
        _end_snapshot()


@contextmanager
def _outside_snapshot() -> Iterator[None]:
    was_open = _snapshot.is_open
    _end_snapshot()
    yield
    if was_open:
        _begin_snapshot()


def _begin_snapshot() -> None:
    # Not `atomic`, which on SQLite would take the write lock.
    is_sqlite = connection.vendor == "sqlite"
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED" if is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    _snapshot.is_open = True


def _end_snapshot() -> None:
    if _snapshot.is_open:
        _snapshot.is_open = False
        connection.rollback()
