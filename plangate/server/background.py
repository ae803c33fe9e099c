"""The timers and the Celery worker, as threads of whichever process runs them."""

import gc
import logging
import os
import signal
import sys
import threading

import click
from celery.app.trace import setup_worker_optimizations
from celery.worker import state
from django.conf import settings

from plangate.celery import app
from plangate.server import timers
from plangate.server.connection_limit import raise_file_limit
from plans.wakeups import fallback, task_queue
from plans.worker import in_flight

CONSUMER_STOP_SECONDS = 5
# A request gives up the GIL at every statement, and beside a busy thread waits this long to get it back.
SWITCH_SECONDS = 0.001
# A full collection stops every thread while it walks all the waiting requests. At Python's 700, one follows each few
# hundred requests, and several fall within one large document.
OBJECTS_BETWEEN_COLLECTIONS = 10_000

logger = logging.getLogger(__name__)


class Background:
    def __init__(self, *, with_worker: bool) -> None:
        self._stopping = threading.Event()
        self._with_worker = with_worker
        self._consumer = threading.Thread(target=self._consume, name="worker", daemon=True)
        self._worker_failed = False

    def start(self) -> None:
        raise_file_limit()
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        if self._with_worker:
            app.loader.import_default_modules()
            app.finalize()
            if settings.EMBEDDED_BROKER:
                task_queue.run_here()
            else:
                self._consumer.start()
        for fault in settings.PLANGATE_TELEMETRY.faults:
            logger.warning(fault)
        timers.start(self._stopping)
        threading.Thread(target=fallback.poll, args=[self._stopping], name="poll", daemon=True).start()

    def stop(self) -> None:
        """Start no more calls, and wait for those that are running."""
        if self._with_worker:
            in_flight.draining.set()
            state.should_stop = os.EX_OK  # so that the messages go to other workers
            click.echo("Waiting for running calls to finish. Interrupt again to stop at once.")
            in_flight.drain()
            if self._consumer.is_alive():
                self._consumer.join(CONSUMER_STOP_SECONDS)
        self._stopping.set()
        if self._worker_failed:
            raise click.ClickException("Celery stopped by itself. The log says why.")

    def _consume(self) -> None:
        try:
            setup_worker_optimizations(app)  # without which a bare controller runs no task
            app.WorkController(
                pool_cls="threads", without_heartbeat=True, without_mingle=True, without_gossip=True
            ).start()
        finally:
            if not in_flight.draining.is_set():  # a process that looks alive and runs nothing would never be replaced
                self._worker_failed = True
                os.kill(os.getpid(), signal.SIGTERM)
