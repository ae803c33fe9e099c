"""`run.python`: a function that takes the arguments as keywords and returns the output."""

import inspect
import json
import pkgutil
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from asgiref.sync import async_to_sync

from ledger.english import english
from plans.core.base import parsing
from plans.core.base.problems import InvalidDocument
from plans.core.plan.results import FailureKind, Result
from plans.tools.outcomes import Unavailable, failed, readable

_key: ContextVar[str] = ContextVar("idempotency_key")


def idempotency_key() -> str:
    """The key of the call that is running. It is the same for each retry of that call."""
    return _key.get()


@dataclass(frozen=True)
class ToolResult:
    """Return this to report more than the output."""

    output: Any = None
    cost: float | None = None
    receipt: Any = None
    as_of: datetime | None = None


class ToolError(Exception):
    kind: ClassVar[FailureKind]

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        cost: float | None = None,
        output: Any = None,
        receipt: Any = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        failure = {
            "kind": self.kind,
            "code": code or self.kind,
            "message": readable(message),
            "retry_after": retry_after,
        }
        self.result: dict[str, Any] = {
            "status": "failed",
            "failure": failure,
            "cost": cost,
            "output": output,
            "receipt": receipt,
        }


class RetryableError(ToolError):
    """Nothing happened, and another try may work."""

    kind = "retryable"


class Waiting(ToolError):
    """Nothing happened yet. Ask again after `retry_after` seconds."""

    kind = "waiting"


class BusinessError(ToolError):
    """Nothing happened, and another try would get the same answer."""

    kind = "business"


class PartialResult(ToolError):
    """Part of it happened. Give that part as `output`."""

    kind = "partial"


class ReportedError(ToolError):
    """It ran to its end and reported an error. It counts as made, and nobody is asked."""

    kind = "error"


class Escalate(ToolError):
    """Nothing happened, and the message is a question for a person."""

    kind = "escalate"

    def __init__(
        self,
        message: str,
        *,
        choices: list[Any] | None = None,
        answer_schema: dict[str, Any] | None = None,
        **more: Any,
    ) -> None:
        """With `choices` or an `answer_schema`, the answer can be the step's output."""
        super().__init__(message, **more)
        self.result["failure"] |= {"choices": choices, "answer_schema": answer_schema}


class UnknownOutcome(ToolError):
    """It may have happened. Any other exception means the same."""

    kind = "unknown"


def call(target: str, args: dict[str, Any], key: str) -> Result:
    try:
        function = pkgutil.resolve_name(target)
    except Exception as error:
        raise Unavailable(
            english("{target} cannot be imported: {error}: {cause!s}").format(
                target=target, error=type(error).__name__, cause=error
            )
        ) from None
    try:
        inspect.signature(function).bind(**args)
    except TypeError as error:
        return failed(
            "business",
            "bad_args",
            english("{target} does not take these arguments: {cause!s}").format(target=target, cause=error),
        )
    _key.set(key)
    try:
        returned = (async_to_sync(function) if inspect.iscoroutinefunction(function) else function)(**args)
    except ToolError as error:
        return _result(error.result)
    result = returned if isinstance(returned, ToolResult) else ToolResult(returned)
    return _result({"status": "succeeded", **vars(result), "as_of": result.as_of and result.as_of.isoformat()})


def _result(fields: dict[str, Any]) -> Result:
    try:
        return Result.parse(parsing.read_output(json.dumps(fields).encode()))
    except (TypeError, ValueError, RecursionError, InvalidDocument) as error:
        return failed(
            "unknown",
            "bad_output",
            english("The tool ran, but what it returned cannot be stored as JSON: {cause!s}").format(cause=error),
        )
