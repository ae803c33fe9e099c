"""A policy's `values`: numbers and lists that are written once, and that a group may change inside stated bounds."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

from pydantic import StrictFloat, StrictInt, StrictStr, model_validator

from ledger.english import english
from plans.core.base import formatting
from plans.core.base.base_schema import BaseSchema, Name

NAME = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
PLACEHOLDER = re.compile(r"\{values\.(\w+)\}")

Number = StrictInt | StrictFloat
Choice = StrictStr | Number


class NamedValue(BaseSchema):
    value: Number | list[Choice]
    min: Number | None = None
    max: Number | None = None
    choices: list[Choice] | None = None
    set_by: Name | None = None

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        own, other = ({"choices"}, {"min", "max"}) if isinstance(self.value, list) else ({"min", "max"}, {"choices"})
        if other & self.model_fields_set:
            raise ValueError(english("A number has a `min` and a `max`, and a list has `choices`."))
        if self.set_by and not own <= self.model_fields_set:
            raise ValueError(
                english("With `set_by`, say how far the group may go: `min` and `max`, or for a list `choices`.")
            )
        if cause := _repeat_in(self.choices or []) or self.misfit(self.value):
            raise ValueError(cause)
        return self

    def misfit(self, value: Any) -> str | None:
        """Why it cannot be set to this, if it cannot."""
        if isinstance(self.value, list):
            if not isinstance(value, list):
                return english("The value should be a list.")
            allowed = value if self.choices is None else self.choices
            strange = [each for each in value if isinstance(each, bool) or each not in allowed]
            return (
                english("{strange} is not among the choices: {allowed!s}.").format(
                    strange=repr(str(strange[0])[:80]), allowed=in_words(allowed)
                )
                if strange
                else _repeat_in(value)
            )
        if type(value) not in (int, float):
            return english("The value should be a number.")
        if self.min is not None and value < self.min:
            return english("The value should be at least {min!s}.").format(min=in_words(self.min))
        if self.max is not None and value > self.max:
            return english("The value should be at most {max!s}.").format(max=in_words(self.max))
        return None


def _repeat_in(items: list[Any]) -> str | None:
    repeated = (each for each, count in Counter(items).items() if count > 1)
    return next((english("{item} is listed twice.").format(item=repr(str(each)[:80])) for each in repeated), None)


def in_words(value: Any) -> str:
    if isinstance(value, list):
        return formatting.series([in_words(each) for each in value], 20) or "nothing"
    return value if isinstance(value, str) else formatting.number(value)


def filled(text: str, values: Mapping[str, Any]) -> str:
    return PLACEHOLDER.sub(lambda found: in_words(values[found[1]]) if found[1] in values else found[0], text)
