"""The Celery worker and the timers, as threads of whichever process runs them."""

import logging
import threading
import time
from collections.abc import Callable

import click
from celery.app.trace import setup_worker_optimizations
from django.apps import apps
from django.db import Error, connection
from django.utils.module_loading import import_string

from plangate.celery import app
from plans import tasks

TICK_SECONDS = 0.25

logger = logging.getLogger(__name__)


class Background:
    def __init__(self) -> None:
        self._stopping = threading.Event()
        app.loader.import_default_modules()
        app.finalize()
        setup_worker_optimizations(app)  # without which a bare controller runs no task
        self._worker = app.WorkController(
            pool_cls="threads", without_heartbeat=True, without_mingle=True, without_gossip=True
        )

    def start(self) -> None:
        threading.Thread(target=self._worker.start, name="worker", daemon=True).start()
        threading.Thread(target=self._keep_time, name="timers", daemon=True).start()

    def stop(self) -> None:
        """Start no more calls, and wait for those that are running."""
        tasks.draining.set()
        click.echo("Waiting for running calls to finish. Interrupt again to stop at once.")
        self._worker.pool.stop()
        self._stopping.set()

    def _keep_time(self) -> None:
        """Run each app's `timers`: the dotted path of a function, and the seconds between its runs."""
        declared = (timer for config in apps.get_app_configs() for timer in getattr(config, "timers", {}).items())
        intervals = {import_string(path): seconds for path, seconds in declared}
        due = dict.fromkeys(intervals, 0.0)
        while not self._stopping.is_set():
            for job, interval in intervals.items():
                if time.monotonic() >= due[job]:
                    due[job] = time.monotonic() + interval
                    _run(job)
            self._stopping.wait(TICK_SECONDS)


def _run(job: Callable[[], object]) -> None:
    try:
        job()
    except Error as error:
        logger.error("The timers cannot use the database: %s", str(error).partition("\n")[0])
        connection.close()
    except Exception:
        logger.exception("A timer failed")
