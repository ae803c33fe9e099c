import copy
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from django.db import connections

from plans.core.policy import Tool
from plans.core.results import Result
from plans.worker.tools import http, mcp, python
from plans.worker.tools.outcomes import Occasion, Unavailable, failed

T = TypeVar("T")


class ToolCall:
    """One call, made at once in a thread of its own, so that whoever waits for it can stop waiting."""

    def __init__(self, tool: Tool, args: dict[str, Any], occasion: Occasion) -> None:
        self.result = in_thread(_make, tool, copy.deepcopy(args), occasion)

    def wait(self, seconds: float) -> Result | None:
        try:
            return self.result.result(seconds)
        except TimeoutError:
            return None


def in_thread(function: Callable[..., T], *args: Any) -> Future[T]:
    """Not an executor's thread, which would keep the process from ending for as long as the function hangs."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        finally:
            connections.close_all()

    threading.Thread(target=run, name="call", daemon=True).start()
    return future


def _make(tool: Tool, args: dict[str, Any], occasion: Occasion) -> Result:
    try:
        return _run(tool, args, occasion)
    except Unavailable as error:
        return failed("business", "tool_unavailable", str(error))
    except BaseException as error:  # even SystemExit: the attempt must end in a known state
        return failed("unknown", "exception", f"{type(error).__name__}: {error}")


def _run(tool: Tool, args: dict[str, Any], occasion: Occasion) -> Result:
    assert tool.run
    if tool.run.http:
        return http.call(tool.run.http, args, occasion, tool.idempotent)
    if tool.run.mcp:
        return mcp.call(tool.run.mcp, args, occasion, tool.has_effects)
    return python.call(str(tool.run.python), args, occasion.key)
