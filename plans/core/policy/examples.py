"""A policy's `examples`: calls, each with the verdict that its author expects."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from ledger.english import english
from plans.core.base.base_schema import AnyCase, BaseSchema, Cost, Count, Id, Many, Name

Outcome = Literal["runs", "stops", "refused"]


class Example(BaseSchema):
    """`earlier` is what other calls have added to each running total. `group`, `quorum` and `rule` narrow `expect`."""

    text: str | None = None
    agent: Name | None = None
    tool: Name
    args: dict[str, Any] = {}
    context: dict[str, Any] = {}
    origins: dict[str, Many[Name]] = {}  # by argument: `user` and the tools from which its values came
    on_behalf_of: str = ""
    folder: str | None = None
    project: str | None = None
    earlier: Cost = 0
    expect: Annotated[Outcome, AnyCase]
    group: Name | None = None
    quorum: Count | None = None
    rule: Id | None = None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if (self.group or self.quorum or self.rule) and self.expect != "stops":
            raise ValueError(
                english("`group`, `quorum` and `rule` say for whom a call stops, so they need `expect: stops`.")
            )
        return self
