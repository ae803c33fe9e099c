"""The threads on which requests, messages and calls run, and executors that share them out."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from contextvars import Context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.db import close_old_connections, connections

T = TypeVar("T")
Work = Callable[[], None]

IDLE_SECONDS = 10
KEPT = 4  # however long they are idle, since opening SQLite again costs more than most requests


class _Executor(Executor):
    def submit(self, function: Callable[..., T], /, *args: Any, **options: Any) -> Future[T]:
        future: Future[T] = Future()
        self.start(partial(_fulfil, future, partial(function, *args, **options)))
        return future

    def start(self, work: Work) -> None:
        """`work` must not raise."""
        raise NotImplementedError


class ThreadPool(_Executor):
    """As many as there is work for. Unlike a `ThreadPoolExecutor`'s they end when idle, and none delays an exit."""

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[Work]] = []
        self._lock = threading.Lock()

    def start(self, work: Work) -> None:
        with self._lock:
            inbox = self._idle.pop() if self._idle else None  # the latest, so that the others can time out
        if inbox is None:
            threading.Thread(target=self._serve, args=[inbox := SimpleQueue()], name="work", daemon=True).start()
        inbox.put(work)

    def _serve(self, inbox: SimpleQueue[Work]) -> None:
        work: Work | None = inbox.get()
        while work:
            Context().run(work)
            del work
            close_old_connections()  # which gives PostgreSQL's back to the pool, and keeps SQLite's
            work = self._next(inbox)
        connections.close_all()

    def _next(self, inbox: SimpleQueue[Work]) -> Work | None:
        with self._lock:
            self._idle.append(inbox)
        while True:
            with suppress(Empty):
                return inbox.get(timeout=IDLE_SECONDS)
            with self._lock:
                if inbox in self._idle[:-KEPT]:
                    self._idle.remove(inbox)
                    return None


class BoundedExecutor(_Executor):
    """Has at most `limit` pieces of work in `outer` at once. The rest wait in order, and hold no thread."""

    def __init__(self, limit: int, outer: _Executor) -> None:
        self.outer, self._free = outer, limit
        self._waiting: deque[Work] = deque()
        self._lock = threading.Lock()

    def start(self, work: Work) -> None:
        with self._lock:
            if not self._free:
                self._waiting.append(work)
                return
            self._free -= 1
        self.outer.start(partial(self._run, work))

    def _run(self, work: Work) -> None:
        work()
        with self._lock:
            following = self._waiting.popleft() if self._waiting else None
            self._free += following is None
        if following:
            self.outer.start(partial(self._run, following))  # behind whatever other executors have sent there


def _fulfil(future: Future[T], function: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)


threads = ThreadPool()
