"""Connect an agent to Plangate. The answers' types are in `plangate_client.models`."""

from importlib import import_module

TYPE_CHECKING = False  # not from `typing`, which is slow to import
if TYPE_CHECKING:
    from plangate_client._async_client import AsyncClient
    from plangate_client._attempt import cancel_requested, current_claim
    from plangate_client._client import Client
    from plangate_client._guard.decorator import guard
    from plangate_client._guard.run import Run
    from plangate_client.errors import (
        ApiError,
        DelegationEnded,
        NotJson,
        PlangateError,
        Refused,
        Unavailable,
        WaitTimeout,
    )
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
    "DelegationEnded",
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

_HOMES = ("errors", "results", "models", "_attempt", "_async_client", "_client", "_guard.run", "_guard.decorator")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # to a type checker, this would make any misspelt name valid

    def __getattr__(name: str) -> object:
        """Names are imported on first use, since a hook starts for each call and needs none of them."""
        if name in _HOMES:
            return import_module(f"{__name__}.{name}")
        if name not in __all__:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        modules = (import_module(f"{__name__}.{home}") for home in _HOMES)
        return globals().setdefault(name, next(getattr(module, name) for module in modules if hasattr(module, name)))
