"""One event loop in a thread of its own. It lets blocking callers share the async code, and keeps heartbeats going."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, as a thread does not survive a fork
_starting = threading.Lock()


def start(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _starting:
        if (loop := _loops.get(os.getpid())) is None:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="plangate", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, loop)


def block_on(work: Coroutine[Any, Any, T]) -> T:
    if threading.current_thread().name == "plangate":
        work.close()
        raise RuntimeError("An async tool cannot make a blocking call to Plangate. Use AsyncClient in it.")
    future = start(work)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C, nothing may go on to claim


async def wait_on(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(start(work))
