"""The timers and the Celery worker, as threads of whichever process runs them."""

import logging
import os
import signal
import threading
from collections.abc import Callable

import click
from celery.app.trace import setup_worker_optimizations
from celery.worker import state
from django.apps import apps
from django.conf import settings
from django.utils.module_loading import import_string

from ledger.db import outages
from ledger.db.transactions import release_connection
from plangate.celery import app
from plans.worker import underway

CONSUMER_STOP_SECONDS = 5

logger = logging.getLogger(__name__)


class Background:
    def __init__(self, *, with_worker: bool) -> None:
        self._stopping = threading.Event()
        self._worker = threading.Thread(target=self._work, name="worker", daemon=True) if with_worker else None
        self._worker_failed = False

    def start(self) -> None:
        """Each app's `timers` give the dotted path of a function, and the seconds between its runs."""
        if self._worker:
            app.loader.import_default_modules()
            app.finalize()
            setup_worker_optimizations(app)  # without which a bare controller runs no task
            self._worker.start()
        for config in apps.get_app_configs():
            for path, seconds in getattr(config, "timers", {}).items():
                # A thread each, so that a slow one delays no other.
                threading.Thread(
                    target=self._repeat, args=(import_string(path), seconds), name=path, daemon=True
                ).start()

    def stop(self) -> None:
        """Start no more calls, and wait for those that are running."""
        if self._worker:
            underway.draining.set()
            state.should_stop = os.EX_OK  # so that the messages go to other workers
            click.echo("Waiting for running calls to finish. Interrupt again to stop at once.")
            underway.drain()
            if not settings.EMBEDDED_BROKER:
                self._worker.join(CONSUMER_STOP_SECONDS)
        self._stopping.set()
        if self._worker_failed:
            raise click.ClickException("Celery stopped by itself. The log says why.")

    def _work(self) -> None:
        try:
            app.WorkController(
                pool_cls="threads", without_heartbeat=True, without_mingle=True, without_gossip=True
            ).start()
        finally:
            if not underway.draining.is_set():  # a process that looks alive and runs nothing would never be replaced
                self._worker_failed = True
                os.kill(os.getpid(), signal.SIGTERM)

    def _repeat(self, job: Callable[[], object], seconds: float) -> None:
        while not self._stopping.is_set():
            try:
                with outages.tolerating():
                    job()
            except OSError as error:
                outages.report(f"The timer {job.__name__} cannot use the disk", error)
            except Exception:
                logger.exception("The timer %s failed", job.__name__)
            if seconds >= 1:  # the quicker ones must never wait for the pool
                release_connection()
            self._stopping.wait(seconds)
