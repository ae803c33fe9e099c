"""Write transactions, and named locks inside them."""

import hashlib
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import connection, transaction


class _Queue:
    """A lock that is granted in the order asked, the urgent first. SQLite's own waiting lets a quiet writer starve."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._is_held = False
        self._urgent: deque[threading.Event] = deque()
        self._others: deque[threading.Event] = deque()

    @contextmanager
    def turn(self, *, urgent: bool) -> Iterator[None]:
        with self._guard:
            turn = threading.Event() if self._is_held else None
            self._is_held = True
            if turn:
                (self._urgent if urgent else self._others).append(turn)
        if turn:
            turn.wait()
        try:
            yield
        finally:
            with self._guard:
                if waiting := self._urgent or self._others:
                    waiting.popleft().set()
                else:
                    self._is_held = False


_writers = _Queue()


@contextmanager
def writing(*, urgent: bool = False) -> Iterator[None]:
    """A transaction that will write. Inside another, it is a savepoint. People and leases are `urgent`."""
    queues = connection.vendor == "sqlite" and not connection.in_atomic_block
    with _writers.turn(urgent=urgent) if queues else nullcontext(), transaction.atomic():
        yield


def lock(name: str) -> None:
    """Hold `name` until the transaction ends. On SQLite a writer already holds everything."""
    if connection.vendor == "postgresql":
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [key])


def release_connection() -> None:
    """Give this thread's connection up before a long wait."""
    if not connection.in_atomic_block:
        connection.close()


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads that all see the database at one moment. It keeps no writer waiting."""
    if connection.in_atomic_block:
        yield
        return
    is_sqlite = connection.vendor == "sqlite"
    with connection.cursor() as cursor:
        # Not `atomic`, which on SQLite would take the write lock.
        cursor.execute("BEGIN DEFERRED" if is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")
