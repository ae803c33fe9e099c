"""Running the tools that have a `run`. A Python tool imports its ways to report from here."""

from plans.tools.call import ToolCall
from plans.tools.python import (
    BusinessError,
    Escalate,
    PartialResult,
    RetryableError,
    ToolResult,
    UnknownOutcome,
    Waiting,
    idempotency_key,
)

__all__ = [
    "BusinessError",
    "Escalate",
    "PartialResult",
    "RetryableError",
    "ToolCall",
    "ToolResult",
    "UnknownOutcome",
    "Waiting",
    "idempotency_key",
]
