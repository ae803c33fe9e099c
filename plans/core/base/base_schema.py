"""The building blocks of plan and policy documents, and the spellings that mean the same."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_snake
from pydantic_core import ErrorDetails

from ledger.english import english
from plans.core.base.problems import InvalidDocument, Path, Problem, suggestion

T = TypeVar("T")

MAX_SECONDS = 100 * 365 * 86400
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:rs?|ours?)?|d(?:ays?)?)\s*"
_ASCII_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
# Pydantic's commonest messages, which reach a page as they are.
_FROM_PYDANTIC = (
    english("This should be a valid string."),
    english("This should be a valid list."),
    english("This should be a valid boolean."),
    english("This should be a valid number."),
    english("This should be a valid integer."),
    english("This should be greater than or equal to {number}."),
    english("This should be greater than {number}."),
    english("This should be less than or equal to {number}."),
    english("This should be {choices!s}."),
)
_WORDING = {
    "missing": english("This is required."),
    "model_type": english("This should be a mapping of keys to values."),
    "dict_type": english("This should be a mapping of keys to values."),
    "string_too_short": english("This should not be empty."),
}
_snake = lru_cache(1024)(to_snake)


class BaseSchema(BaseModel):
    """A mapping with known keys, in which `null` is absent and camelCase is snake_case."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    synonyms: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _spellings(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known, fields = _keys(cls), {}
        for key, value in data.items():
            name = known.get(key) or known.get(_snake(key[:64]))
            if name is None:
                fields[key] = value
            elif value is not None:
                if name in fields:
                    raise ValueError(
                        english("'{key}' is another spelling of '{name}', which is also given. Keep one.").format(
                            key=key, name=name
                        )
                    )
                fields[name] = value
        return cls.rewrite(fields)

    @classmethod
    def rewrite(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Turn keys that stand for more than another name into fields."""
        return fields

    @classmethod
    def parse(cls, data: Any, at: Path = ()) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            details = error.errors(include_url=False, include_input=False)[:1000]
            raise InvalidDocument(*(_problem(cls, data, detail, at) for detail in details)) from None

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


@cache
def _keys(shape: type[BaseSchema]) -> dict[str, str]:
    return {name: name for name in shape.model_fields} | shape.synonyms


def _problem(root: type[BaseSchema], data: Any, detail: ErrorDetails, at: Path) -> Problem:
    path = detail["loc"]
    if detail["type"] == "extra_forbidden":
        key, known = str(path[-1]), _keys(_shape_at(root, path[:-1]))
        hint = suggestion(_snake(key[:64]), known) or (
            " " + english("The keys here are: {names}.").format(names=", ".join(known))
        )
        message = english("'{key}' is not a known key.").format(key=key[:80]) + hint
    else:
        text = detail["msg"].removeprefix("Value error, ").replace("Input should", "This should", 1)
        message = _WORDING.get(detail["type"], text if text.endswith((".", "?")) else f"{text}.")
    code = "bad_expression" if detail["type"] == "bad_expression" else "schema"
    return Problem(code, message, (*at, *path), _step_at(data, path))


def _shape_at(shape: type[BaseSchema], path: Path) -> type[BaseSchema]:
    parts = iter(path)
    for part in parts:
        if isinstance(part, str) and (field := shape.model_fields.get(part)):
            shape = next(_shapes_in(field.annotation), shape)
            if getattr(field.annotation, "__origin__", None) is dict:
                next(parts, None)  # the name of an entry, which could be mistaken for a field
    return shape


def _shapes_in(annotation: Any) -> Iterator[type[BaseSchema]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseSchema):
        yield annotation
    for inner in get_args(annotation):
        yield from _shapes_in(inner)


def _step_at(data: Any, path: Path) -> str | None:
    match path, data:
        case ("steps", int(index), *_), {"steps": list(steps)} if isinstance(steps[index], dict):
            step_id = steps[index].get("id")
            return str(step_id)[:128] if isinstance(step_id, str | int) else None
    return None


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _lowered(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # Only a long name can be camelCase, as in retryOrAlternative. A short one is a word in any case.
    return value.lower() if "_" in value or value.isupper() or len(value) < 10 else _snake(value[:64])


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(english("This should be a number, not true or false."))
    return value


def _id(text: str) -> str:
    # Marks are parts of letters in many scripts, and `isalnum` leaves them out.
    if not _ASCII_ID.fullmatch(text) and not (
        0 < len(text) <= 128 and all(c in "_-.:" or unicodedata.category(c)[0] in "LMN" for c in text)
    ):
        raise ValueError(
            english("'{text}' is not an id. Use 1 to 128 letters, digits and _ - . :").format(text=text[:140])
        )
    return text


def seconds(value: Any) -> Any:
    if not isinstance(value, str) or re.fullmatch(r"\s*[\d.]+\s*", value):
        return _not_boolean(value)
    text = value.strip().lower()
    if len(text) > 64 or not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError(
            english("'{value}' is not a duration. Give seconds, or text such as 90s, 15m, 4h or 2d.").format(
                value=value[:64]
            )
        )
    return sum(float(n) * (_UNITS.get(unit) or _UNITS[unit[0]]) for n, unit in re.findall(_DURATION_PART, text))


def shorthand(key: str, shape: type[BaseSchema]) -> BeforeValidator:
    """Let one bare value stand for a mapping with only `key`."""

    def expand(value: Any) -> Any:
        return {key: value} if type(value) in (str, int, float) else value

    return BeforeValidator(expand, json_schema_input_type=str | shape)


AnyCase = BeforeValidator(_lowered)
Many = Annotated[list[T], BeforeValidator(_listed)]
Id = Annotated[str, AfterValidator(_id)]
Name = Annotated[str, Field(min_length=1, max_length=500)]
Count = Annotated[int, Field(ge=1, le=10**9), BeforeValidator(_not_boolean)]
Cost = Annotated[float, Field(ge=0, le=10**12), BeforeValidator(_not_boolean)]
Duration = Annotated[float, Field(ge=0, le=MAX_SECONDS), BeforeValidator(seconds, json_schema_input_type=float | str)]
Timeout = Annotated[float, Field(gt=0, le=MAX_SECONDS), BeforeValidator(seconds, json_schema_input_type=float | str)]
