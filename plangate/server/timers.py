"""Periodic jobs, which run only when they may have something to do.

Each app's `timers` give the dotted path of a function, and the least seconds between its runs. It runs again once the
database has been written to, or at the time that it returned, and otherwise once a minute.
"""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime

from django.apps import apps
from django.utils import timezone
from django.utils.module_loading import import_string

from ledger.db import outages
from ledger.db.transactions import release_connection
from plangate.server.database import write_mark
from plans.runtime.base import alarm

WATCH_SECONDS = 0.5
LONGEST_SLEEP = 60

logger = logging.getLogger(__name__)


class Timer:
    def __init__(self, job: Callable[[], object], seconds: float) -> None:
        self._job, self._seconds = job, seconds
        self._wanted, self._hurried = threading.Event(), threading.Event()

    def wake(self) -> None:
        self._wanted.set()

    def hurry(self) -> None:
        """Run it without its usual rest."""
        self._hurried.set()
        self._wanted.set()

    def repeat(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self._wanted.clear()
            self._hurried.clear()
            due = time.monotonic() + self._run()
            if self._seconds >= 1:  # the quicker ones must never wait for the pool
                release_connection()
            if not self._hurried.wait(self._seconds):
                self._wanted.wait(due - time.monotonic())

    def _run(self) -> float:
        """The seconds until it has more to do, counted from its start. After a failure there are none."""
        started = timezone.now()
        try:
            with outages.tolerating():
                due = self._job()
                wait = (due - started).total_seconds() if isinstance(due, datetime) else LONGEST_SLEEP
                return min(wait, LONGEST_SLEEP)
        except OSError as error:
            outages.report(f"The timer {self._job.__name__} cannot use the disk", error)
        except Exception:
            logger.exception("The timer %s failed", self._job.__name__)
        return 0


def start(stopping: threading.Event) -> None:
    """A thread each, so that a slow one delays no other."""
    timers = {
        path: Timer(import_string(path), seconds)
        for config in apps.get_app_configs()
        for path, seconds in getattr(config, "timers", {}).items()
    }
    alarm.listeners.append(timers["plans.runtime.sweep.sweep"].hurry)
    for path, timer in timers.items():
        threading.Thread(target=timer.repeat, args=[stopping], name=path, daemon=True).start()
    threading.Thread(target=_watch, args=[list(timers.values()), stopping], name="watch", daemon=True).start()


def _watch(timers: list[Timer], stopping: threading.Event) -> None:
    seen = object()
    while not stopping.is_set():
        mark = object()  # like no other, so that without a mark the timers look for themselves
        try:
            with outages.tolerating():
                mark = write_mark()
        except Exception as error:
            outages.report_database(error)
        if mark != seen:
            for timer in timers:
                timer.wake()
        seen = mark
        time.sleep(WATCH_SECONDS)
