import copy
import threading
from concurrent.futures import Future
from typing import Any

from django.db import connections

from plans.core.policy import Run
from plans.core.results import Result
from plans.tools import http, mcp, python
from plans.tools.outcomes import Unavailable, failed


class ToolCall:
    """One call, made at once in a thread of its own, so that whoever waits for it can stop waiting."""

    def __init__(self, run: Run, args: dict[str, Any], idempotency_key: str, timeout: float) -> None:
        self.result: Future[Result] = Future()
        arguments = run, copy.deepcopy(args), idempotency_key, timeout
        threading.Thread(target=self._make, args=arguments, name="tool", daemon=True).start()

    def wait(self, seconds: float) -> Result | None:
        try:
            return self.result.result(seconds)
        except TimeoutError:
            return None

    def _make(self, run: Run, args: dict[str, Any], key: str, timeout: float) -> None:
        try:
            result = _run(run, args, key, timeout)
        except Unavailable as error:
            result = failed("business", "tool_unavailable", str(error))
        except BaseException as error:  # even SystemExit: the attempt must end in a known state
            result = failed("unknown", "exception", f"{type(error).__name__}: {error}")
        self.result.set_result(result)
        connections.close_all()


def _run(run: Run, args: dict[str, Any], key: str, timeout: float) -> Result:
    if run.http:
        return http.call(run.http, args, key, timeout)
    if run.mcp:
        return mcp.call(run.mcp, args, key, timeout)
    return python.call(str(run.python), args, key)
