"""What a `run.python` function imports to say what happened."""

from plans.tools.python import (
    BusinessError,
    Escalate,
    PartialResult,
    ReportedError,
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
    "ReportedError",
    "RetryableError",
    "ToolResult",
    "UnknownOutcome",
    "Waiting",
    "idempotency_key",
]
