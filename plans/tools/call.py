import copy
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from plans.core.plan.results import Result
from plans.core.policy.document import Tool
from plans.threads import threads
from plans.tools import http, mcp, python
from plans.tools.outcomes import CallContext, Unavailable, failed

T = TypeVar("T")


class ToolCall:
    """One call, made at once in a thread of its own, so that whoever waits for it can stop waiting."""

    def __init__(self, tool: Tool, args: dict[str, Any], context: CallContext) -> None:
        self.result = in_thread(make_call, tool, args, context)

    def wait(self, seconds: float) -> Result | None:
        try:
            return self.result.result(seconds)
        except TimeoutError:
            return None


def in_thread(function: Callable[..., T], *args: Any) -> Future[T]:
    return threads.submit(function, *args)


def make_call(tool: Tool, args: dict[str, Any], context: CallContext) -> Result:
    try:
        return _run(tool, copy.deepcopy(args), context)
    except Unavailable as error:
        return failed("business", "tool_unavailable", str(error))
    except BaseException as error:  # even SystemExit: the attempt must end in a known state
        return failed("unknown", "exception", f"{type(error).__name__}: {error}")


def _run(tool: Tool, args: dict[str, Any], context: CallContext) -> Result:
    assert tool.run
    if tool.run.http:
        return http.call(tool.run.http, args, context, tool.idempotent)
    if tool.run.mcp:
        return mcp.call(tool.run.mcp, args, context, tool.has_effects)
    return python.call(str(tool.run.python), args, context.key)
