"""Connect an agent to Plangate. The answers' types are in `plangate_client.models`."""

from plangate_client._async_client import AsyncClient
from plangate_client._attempt import cancel_requested, current_claim
from plangate_client._client import Client
from plangate_client._guard.decorator import guard
from plangate_client._guard.run import Run
from plangate_client.errors import ApiError, NotJson, PlangateError, Refused, Unavailable, WaitTimeout
from plangate_client.results import (
    BusinessError,
    Escalate,
    PartialResult,
    ReportedError,
    RetryableError,
    ToolError,
    ToolResult,
    UnknownOutcome,
    Waiting,
)

__all__ = [
    "ApiError",
    "AsyncClient",
    "BusinessError",
    "Client",
    "Escalate",
    "NotJson",
    "PartialResult",
    "PlangateError",
    "Refused",
    "ReportedError",
    "RetryableError",
    "Run",
    "ToolError",
    "ToolResult",
    "Unavailable",
    "UnknownOutcome",
    "WaitTimeout",
    "Waiting",
    "cancel_requested",
    "current_claim",
    "guard",
]
