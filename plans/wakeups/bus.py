"""`wake(topic)`, and the three ways by which it arrives: in this process, by NOTIFY, and as a Celery task."""

import threading
import time
import uuid
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

from django.db import connection, transaction

from ledger.db.outages import report_database
from ledger.db.statements import Statement
from ledger.db.unit import UnitOfWork
from plans.wakeups import task_queue
from plans.wakeups.topics import Task, Topic

if TYPE_CHECKING:
    import psycopg

# It is called on the waker's thread, so it must return at once.
Subscriber = Callable[[], object]

_CHANNEL = "plangate"
_PROCESS = uuid.uuid4().hex
_subscribers: defaultdict[str, set[Subscriber]] = defaultdict(set)
_woken_at: OrderedDict[Subscriber, float] = OrderedDict()  # the earliest first
_recent: deque[Collection[str]] = deque(maxlen=1000)  # the topics of the latest wake-ups, the newest first
_wake_ups = 0
_lock = threading.Lock()


def wake(*topics: Topic, unit: UnitOfWork | None = None) -> None:
    """Wake whoever waits for these, once the current transaction has committed.

    On PostgreSQL, the writes that `unit` still holds share the round trip of the NOTIFY.
    """
    names = [topic for topic in topics if isinstance(topic, str)]
    if names and connection.vendor == "postgresql":
        (unit or UnitOfWork()).send(Statement("SELECT pg_notify(%s, %s)", [_CHANNEL, " ".join([_PROCESS, *names])]))

    def deliver() -> None:
        for topic in topics:
            if isinstance(topic, Task):
                task_queue.enqueue(topic)
        wake_here(names)

    if not connection.in_atomic_block:  # where `on_commit` would need the database, only to learn that
        deliver()
    elif topics:
        transaction.on_commit(deliver)


def mark() -> int:
    """This moment, for one who learns what to subscribe to only by looking."""
    return _wake_ups


@contextmanager
def subscribed(subscriber: Subscriber, topics: Collection[str], since: int | None = None) -> Iterator[None]:
    """The subscriber is also called now and then for no reason, in case a wake-up was lost.

    It is called at once if one of the topics may have been woken since the `mark`.
    """
    with _lock:
        _woken_at[subscriber] = time.monotonic()
        for topic in topics:
            _subscribers[topic].add(subscriber)
        missed = 0 if since is None else _wake_ups - since
        if missed > len(_recent) or any(topic in woken for woken in islice(_recent, missed) for topic in topics):
            _call([subscriber])
    try:
        yield
    finally:
        with _lock:
            del _woken_at[subscriber]
            for topic in topics:
                _subscribers[topic].discard(subscriber)
                if not _subscribers[topic]:
                    del _subscribers[topic]


def wake_here(topics: Collection[str]) -> None:
    """Wake the subscribers in this process, now."""
    global _wake_ups
    with _lock:
        _wake_ups += 1
        _recent.appendleft(topics)
        _call({subscriber for topic in topics for subscriber in _subscribers.get(topic, ())})


def wake_everyone() -> None:
    global _wake_ups
    with _lock:
        _wake_ups += 1
        _recent.clear()
        _call(list(_woken_at))


def wake_overdue(seconds: float, at_most: int) -> None:
    """Wake those that nothing has woken for so long, the longest first."""
    with _lock:
        before = time.monotonic() - seconds
        _call([subscriber for subscriber, at in islice(_woken_at.items(), at_most) if at <= before])


def listen() -> None:
    """Pass on other processes' wake-ups, for ever. Only for PostgreSQL."""
    import psycopg  # large, and the embedded defaults never need it

    while True:
        try:
            with _listening(_CHANNEL) as listener:
                wake_everyone()  # for what was sent while nobody listened
                for notice in listener.notifies():
                    sender, *topics = notice.payload.split()
                    if sender != _PROCESS:
                        wake_here(topics)
        except psycopg.Error as error:
            report_database(error)
            time.sleep(1)


def can_listen(seconds: float) -> bool:
    """Whether a NOTIFY gets through. A pooler in transaction mode accepts LISTEN, and then passes nothing on."""
    channel = f"{_CHANNEL}_{uuid.uuid4().hex}"
    with _listening(channel) as listener, connection.cursor() as cursor:
        cursor.execute(f"NOTIFY {channel}")
        return bool(list(listener.notifies(timeout=seconds, stop_after=1)))


@contextmanager
def _listening(channel: str) -> Iterator["psycopg.Connection"]:
    import psycopg

    with psycopg.connect(**{**connection.get_connection_params(), "autocommit": True}) as listener:
        listener.execute(f"LISTEN {channel}")
        yield listener


def _call(subscribers: Collection[Subscriber]) -> None:
    now = time.monotonic()
    for subscriber in subscribers:
        _woken_at[subscriber] = now
        _woken_at.move_to_end(subscriber)
        subscriber()
