"""What an agent or a runner reports about an attempt."""

from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from ledger.english import english
from plans.core.base.base_schema import AnyCase, BaseSchema, Cost, Duration, Many

FailureKind = Literal["retryable", "waiting", "business", "partial", "error", "escalate", "unknown"]


class Failure(BaseSchema):
    kind: Annotated[FailureKind, AnyCase] = "unknown"
    code: Annotated[str, Field(max_length=200)] = "failed"
    message: str = ""
    retry_after: Duration | None = None
    choices: Many[Any] | None = None
    answer_schema: dict[str, Any] | None = None


class Result(BaseSchema):
    status: Annotated[Literal["succeeded", "failed"], AnyCase]
    output: Any = None
    as_of: AwareDatetime | None = None
    cost: Cost | None = None
    receipt: Any = None
    failure: Failure | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.status == "succeeded" and self.failure:
            raise ValueError(english("A result that succeeded cannot have a `failure`."))
        if self.as_of and not 1 < self.as_of.year < 9999:
            raise ValueError(english("`as_of` is out of range."))
        return self

    @property
    def cause(self) -> Failure | None:
        """The failure. One that does not say its kind is `unknown`: anything may have happened."""
        return self.failure or (Failure() if self.status == "failed" else None)

    @property
    def happened(self) -> bool | None:
        kind = self.cause.kind if self.cause else None
        return None if kind == "unknown" else kind in (None, "partial", "error")
