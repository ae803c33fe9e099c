"""How a tool says what happened. The names are those that a tool run by the server imports from `plangate.tools`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from plangate_client._json import sanitized


@dataclass(frozen=True)
class ToolResult:
    """Return this to report more than the output."""

    output: Any = None
    cost: float | None = None
    receipt: Any = None
    as_of: datetime | None = None

    def as_json(self) -> dict[str, Any]:
        as_of = self.as_of and self.as_of.astimezone().isoformat()
        return {"status": "succeeded", **sanitized({**vars(self), "as_of": as_of})}


class ToolError(Exception):
    kind: ClassVar[str] = "unknown"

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
        self.code, self.retry_after = code or self.kind, retry_after
        self.cost, self.output, self.receipt = cost, output, receipt

    def as_json(self) -> dict[str, Any]:
        failure = {"kind": self.kind, "code": self.code, "message": str(self)[:4000], "retry_after": self.retry_after}
        fields = {"failure": failure, "cost": self.cost, "output": self.output, "receipt": self.receipt}
        return {"status": "failed", **sanitized(fields)}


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
        self._form = {key: value for key, value in (("choices", choices), ("answer_schema", answer_schema)) if value}

    def as_json(self) -> dict[str, Any]:
        result = super().as_json()
        return result | {"failure": result["failure"] | sanitized(self._form)}


class UnknownOutcome(ToolError):
    """It may have happened. Any other exception means the same."""
