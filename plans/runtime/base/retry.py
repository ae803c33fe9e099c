"""Retrying a change, so that slow work never holds a plan's lock.

A change that comes to a slow expression is rolled back, waits for the value with no lock held, and is made again. A
change with many steps to look at does a slice of them, and leaves the rest due. On PostgreSQL a change waits for a
lock in short spells, and gives its connection up between them, so that one frozen process cannot fill the pool.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from django.db import OperationalError

from ledger.db import transactions
from plans.core.base import sandbox

P = ParamSpec("P")
T = TypeVar("T")

SLICE_SECONDS = 0.05  # a change then starts on no further step
SANDBOX_WAIT_SECONDS = 0.1  # all that a change waits for the sandbox
LOCK_PAUSE_SECONDS = 0.25

_afterwards: ContextVar[list[Callable[[], object]] | None] = ContextVar("afterwards", default=None)


def retrying(act: Callable[P, T]) -> Callable[P, T]:
    """For a function that makes a change, and that does nothing which a rollback would not undo."""

    @wraps(act)
    def retry(*args: P.args, **options: P.kwargs) -> T:
        if _afterwards.get() is not None:  # only the outermost can let go of the lock
            return act(*args, **options)
        gives_up_at = time.monotonic() + transactions.LOCK_SECONDS
        with sandbox.remembering(), transactions.short_lock_timeout():
            while True:
                token = _afterwards.set(later := [])  # type: ignore[var-annotated]
                try:
                    result = act(*args, **options)
                    break
                except sandbox.StillWorking as slow:
                    transactions.release_connection()
                    slow.wait()
                except OperationalError as error:
                    if not transactions.is_lock_timeout(error) or time.monotonic() > gives_up_at:
                        raise
                    transactions.release_connection()
                    time.sleep(LOCK_PAUSE_SECONDS)
                finally:
                    _afterwards.reset(token)
        for follow_up in later:
            follow_up()
        return result

    return retry


@contextmanager
def following_up() -> Iterator[None]:
    """For a caller that makes a change only once, and still does what that leaves for `after_unlock`."""
    token = _afterwards.set(later := [])  # type: ignore[var-annotated]
    try:
        yield
    finally:
        _afterwards.reset(token)
    for follow_up in later:
        follow_up()


def after_unlock(follow_up: Callable[[], object]) -> None:
    """Have the caller do this before it returns, once it holds no lock. It needs `retrying` or `following_up`."""
    if (later := _afterwards.get()) is not None:
        later.append(follow_up)
