"""How a `Task` reaches a worker. A duplicate finds nothing to do, and a timer sends a lost one again."""

import logging
import threading
import time
from concurrent.futures import Future, wait
from weakref import WeakValueDictionary

from celery import current_app
from django.conf import settings
from kombu.connection import Connection

from ledger.db.outages import report
from plans.threads import BoundedExecutor, threads
from plans.wakeups.topics import Task

MAX_BACKLOG = 1000
PAUSE_SECONDS = 1
LEAST_TASKS = 8
HEAD_START_SECONDS = 0.01

logger = logging.getLogger(__name__)


def enqueue(task: Task) -> None:
    if not settings.EMBEDDED_BROKER:
        _outbox.put(task)
    elif _embedded:  # a command has none, and the server finds what it left
        _embedded.put(task)


def give_way(task: Task) -> None:
    """Let a task that was queued in this process have the processor first. Call it with no lock held."""
    if _embedded and (latest := _embedded.unfinished.get(task)):
        wait([latest], HEAD_START_SECONDS)


def run_here() -> None:
    """Be the embedded broker's worker."""
    global _embedded
    _embedded = _Embedded()


class _Embedded:
    """Hands each message straight to a thread. Celery's broker in memory would have to be polled."""

    def __init__(self) -> None:
        self._executor = BoundedExecutor(max(LEAST_TASKS, settings.CELERY_WORKER_CONCURRENCY), threads)
        self._unstarted: set[Task] = set()
        self.unfinished: WeakValueDictionary[Task, Future[None]] = WeakValueDictionary()

    def put(self, message: Task) -> None:
        if message not in self._unstarted:
            self._unstarted.add(message)
            self.unfinished[message] = self._executor.submit(self._run, message)

    def _run(self, message: Task) -> None:
        self._unstarted.discard(message)
        task, args = message
        try:
            current_app.tasks[task].run(*args)
        except Exception:
            logger.exception("The task %s failed", task)


class _Outbox:
    """Sends from a thread of its own, so that a broker that is down or hung delays no request and no timer."""

    def __init__(self) -> None:
        self._messages: dict[Task, None] = {}  # in order, and each once
        self._changed = threading.Condition()
        self._sender = threading.Thread(target=self._keep_sending, name="outbox", daemon=True)

    def put(self, message: Task) -> None:
        with self._changed:
            self._messages[message] = None
            self._changed.notify()
            if not self._sender.is_alive():
                self._sender.start()

    def _take(self) -> list[Task]:
        with self._changed:
            self._changed.wait_for(lambda: self._messages)
            messages, self._messages = list(self._messages), {}
        return messages

    def _keep_sending(self) -> None:
        while True:
            try:
                with current_app.connection_for_write() as broker:
                    self._send_through(broker)
            except Exception as error:  # each transport has errors of its own
                report("The broker takes no messages, so steps wait until it does", error)
            time.sleep(PAUSE_SECONDS)

    def _send_through(self, broker: Connection) -> None:
        spare = 0
        while True:
            for task, args in self._take():
                if (spare := spare or _spare(broker)) <= 0:
                    raise OverflowError(f"{MAX_BACKLOG} are waiting. Is `plangate worker` running?")
                current_app.send_task(task, args, connection=broker, retry=False, ignore_result=True)
                spare -= 1


def _spare(broker: Connection) -> int:
    broker.ensure_connection(max_retries=0)  # type: ignore[no-untyped-call]
    queue = current_app.amqp.default_queue(broker.default_channel)
    return MAX_BACKLOG - int(queue.queue_declare().message_count)


_outbox = _Outbox()
_embedded: _Embedded | None = None
