"""The one poll. It finds what no wake-up told of, such as a lost NOTIFY, or a command's change on SQLite."""

import threading

from ledger.db import outages
from ledger.db.write_mark import write_mark
from plans.wakeups import bus, topics

POLL_SECONDS = 0.5
RECHECK_SECONDS = 20
RECHECKS_PER_POLL = 5  # so that thousands of long polls cost no more than 200 do. Each then looks less often.


def poll(stopping: threading.Event) -> None:
    seen = object()
    while not stopping.is_set():
        if (mark := _mark()) != seen:
            bus.wake_here([topics.WRITTEN])
        seen = mark
        bus.wake_overdue(RECHECK_SECONDS, RECHECKS_PER_POLL)
        stopping.wait(POLL_SECONDS)


def _mark() -> object:
    try:
        with outages.tolerating():
            return write_mark()
    except Exception as error:
        outages.report_database(error)
    return object()  # like no other, so that without a mark the timers look for themselves
