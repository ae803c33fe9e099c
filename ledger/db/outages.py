"""Surviving a database that is unreachable or full, and a broker that is down."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from cachetools import TTLCache, cached
from django.db import InterfaceError, InternalError, OperationalError, connection

T = TypeVar("T")

# PostgreSQL's end to an idle transaction is an InternalError.
DATABASE_ERRORS = (OperationalError, InterfaceError, InternalError)
RETRY_SECONDS = 0.5
QUIET_SECONDS = 60

logger = logging.getLogger(__name__)


def report(what: str, error: BaseException) -> None:
    """Log a cause once a minute, however many requests and timers meet it."""
    _log(what, str(error).partition("\n")[0] or type(error).__name__)


def report_database(error: BaseException) -> None:
    report("The database cannot be used", error)


@contextmanager
def tolerating() -> Iterator[None]:
    """For work that a timer will ask for again."""
    try:
        yield
    except DATABASE_ERRORS as error:
        report_database(error)
        if not connection.in_atomic_block:
            connection.close()  # it may be broken


def retry_through_outage(write: Callable[[], T]) -> T:
    """For what only this process knows. `write` must bear repeating: a commit can succeed and still raise."""
    while True:
        with tolerating():
            return write()
        time.sleep(RETRY_SECONDS)


@cached(TTLCache(100, QUIET_SECONDS), lock=threading.Lock())
def _log(what: str, cause: str) -> None:
    logger.error("%s: %s", what, cause)
