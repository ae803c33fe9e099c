"""Write transactions, and named locks inside them."""

import hashlib
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import connection, transaction


class _Queue:
    """A lock that is granted in the order asked. SQLite's own waiting lets busy writers starve a quiet one."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._turns: deque[threading.Event] = deque()

    def __enter__(self) -> None:
        turn = threading.Event()
        with self._guard:
            self._turns.append(turn)
            self._turns[0].set()
        turn.wait()

    def __exit__(self, *_: object) -> None:
        with self._guard:
            self._turns.popleft()
            if self._turns:
                self._turns[0].set()


_writers = _Queue()


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that will write. Inside another, it is a savepoint."""
    queues = connection.vendor == "sqlite" and not connection.in_atomic_block
    with _writers if queues else nullcontext(), transaction.atomic():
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
