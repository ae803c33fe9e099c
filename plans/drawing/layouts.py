"""Layouts, worked out once. A version never changes, so neither does its outline, which is the key."""

import threading
from concurrent.futures import Future
from contextlib import nullcontext

from cachetools import LRUCache

from plans.core.base.sandbox import LimitExceeded
from plans.drawing.geometry import Layout, Outline, compute

_layouts: LRUCache[Outline, Future[Layout]] = LRUCache(64)
_lock = threading.Lock()
_large_at_once = threading.Semaphore(2)


def layout_of(outline: Outline, wait: float | None = None) -> Layout:
    """Raises TimeoutError after `wait` seconds, while the work goes on, and `LimitExceeded` if it cannot be done."""
    with _lock:
        if (future := _layouts.get(outline)) is None:
            future = _layouts[outline] = Future()
            # Not a pool: the server would wait for a pool's threads before it stopped.
            threading.Thread(target=_work, args=(outline, future), name="layout", daemon=True).start()
    return future.result(wait)


def _work(outline: Outline, future: Future[Layout]) -> None:
    try:
        with _large_at_once if outline.is_large else nullcontext():
            future.set_result(compute(outline))
    except Exception as error:
        if not isinstance(error, LimitExceeded):  # only that would surely happen again
            with _lock:
                _layouts.pop(outline, None)
        future.set_exception(error)
