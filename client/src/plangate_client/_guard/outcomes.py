"""What to report about a guarded function, from what it returned or raised."""

import re
from dataclasses import replace
from typing import Any

from plangate_client._attempt import failure_of, result_of
from plangate_client._json import encode, sanitized
from plangate_client.errors import NotJson
from plangate_client.results import ReportedError, ToolError, ToolResult, Waiting

Outcome = ToolResult | ToolError

_MAX_OUTPUT_BYTES = 1_000_000
_PLACEHOLDER = re.compile(r"<[^<>]+, not stored>|<handed over with \w+>")

# The frameworks' own control flow, by package and class, so that none of them is imported.
_PAUSES = {("langgraph", "GraphInterrupt"), ("langgraph", "GraphDrained"), ("pydantic_ai", "ApprovalRequired")}
_HANDOVERS = {("langgraph", "ParentCommand"), ("pydantic_ai", "CallDeferred")}
_ERRORS = {("pydantic_ai", "ModelRetry"), ("pydantic_ai", "ToolFailed"), ("langchain_core", "ToolException")}


def of_returned(returned: Any) -> Outcome:
    result = result_of(returned)
    return replace(result, output=storable(result.output))


def of_raised(error: BaseException) -> Outcome:
    if is_pause(error):
        return Waiting("The tool paused its agent, and starts afresh when that resumes.", code="paused", retry_after=0)
    if _is_among(error, _HANDOVERS):
        return ToolResult(f"<handed over with {type(error).__name__}>")
    # Pydantic AI also raises ModelRetry for a tool that it stopped waiting for, whose outcome nobody knows.
    if _is_among(error, _ERRORS) and not isinstance(error.__context__, TimeoutError):
        return ReportedError(str(error), code=type(error).__name__)
    return failure_of(error)


def is_pause(error: BaseException) -> bool:
    return _is_among(error, _PAUSES)


def storable(output: Any) -> Any:
    """The caller gets the value itself and no step reads it, so the record can make do with a description."""
    try:
        if len(encode(data := sanitized(output))) <= _MAX_OUTPUT_BYTES:
            return data
    except NotJson:
        pass
    return f"<{type(output).__name__}, not stored>"


def is_placeholder(output: Any) -> bool:
    """Whether the record has only a description, which must never be taken for the result."""
    return isinstance(output, str) and _PLACEHOLDER.fullmatch(output) is not None


def _is_among(error: BaseException, classes: set[tuple[str, str]]) -> bool:
    return any((kind.__module__.partition(".")[0], kind.__name__) in classes for kind in type(error).__mro__)
