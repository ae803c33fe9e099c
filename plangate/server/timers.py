"""Periodic jobs, which run only when they may have something to do.

Each app's `timers` give the dotted path of a function, and the least seconds between its runs. It runs again once the
database has been written to, at the time that it returned, or when the fallback poll wakes it.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection
from contextlib import nullcontext
from datetime import datetime

from django.apps import apps
from django.utils import timezone
from django.utils.module_loading import import_string

from ledger.db import outages
from ledger.db.transactions import release_connection
from plans.wakeups import bus, topics

_SWEEP = "plans.runtime.sweep.sweep"

logger = logging.getLogger(__name__)


class Timer:
    """The `urgent` topics run it at once, without its rest of `seconds`."""

    def __init__(self, job: Callable[[], object], seconds: float, urgent: Collection[str] = ()) -> None:
        self._job, self._seconds, self._urgent = job, seconds, urgent
        self._wanted, self._wanted_now = threading.Event(), threading.Event()

    def repeat(self, stopping: threading.Event) -> None:
        on_urgent = bus.subscribed(self._run_now, self._urgent) if self._urgent else nullcontext()
        with bus.subscribed(self._wanted.set, [topics.WRITTEN]), on_urgent:
            while not stopping.is_set():
                self._wanted.clear()
                self._wanted_now.clear()
                due = time.monotonic() + self._run()
                if self._seconds >= 1:  # the quicker ones must never wait for the pool
                    release_connection()
                if not self._wanted_now.wait(self._seconds):
                    self._wanted.wait(min(due - time.monotonic(), threading.TIMEOUT_MAX))

    def _run_now(self) -> None:
        self._wanted_now.set()
        self._wanted.set()

    def _run(self) -> float:
        """The seconds until it has more to do, counted from its start. After a failure there are none."""
        started = timezone.now()
        try:
            with outages.tolerating():
                due = self._job()
                return (due - started).total_seconds() if isinstance(due, datetime) else math.inf
        except OSError as error:
            outages.report(f"The timer {self._job.__name__} cannot use the disk", error)
        except Exception:
            logger.exception("The timer %s failed", self._job.__name__)
        return 0


def start(stopping: threading.Event) -> None:
    """A thread each, so that a slow one delays no other."""
    for config in apps.get_app_configs():
        for path, seconds in getattr(config, "timers", {}).items():
            timer = Timer(import_string(path), seconds, [topics.DUE] if path == _SWEEP else [])
            threading.Thread(target=timer.repeat, args=[stopping], name=path, daemon=True).start()
