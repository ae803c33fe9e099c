"""What the policy says an argument is, so that a reviewer is shown it as that."""

import difflib
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

from ledger.english import english
from plans.core.base import formatting
from plans.core.base.base_schema import AnyCase, BaseSchema, Name
from plans.core.base.problems import suggestion

Kind = Literal["code", "shell", "sql", "markdown", "patch", "money", "before"]
Template = Annotated[str, AfterValidator(formatting.require_template)]


class Format(BaseSchema):
    """A kind by itself, or one of `{code: LANGUAGE}`, `{money: CURRENCY}` and `{before: ARGUMENT}`."""

    kind: Annotated[Kind, AnyCase]
    code: Template | None = None
    money: Template | None = None
    before: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {"kind": next((key for key in ("code", "money", "before") if key in data), None), **data}
        return {"kind": data}

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.model_fields_set - {"kind", self.kind} or (self.kind == "before" and not self.before):
            raise ValueError(
                english("Give a kind, or one of {code: LANGUAGE}, {money: CURRENCY} and {before: ARGUMENT}.")
            )
        return self

    def filled(self, args: dict[str, Any]) -> str:
        """The language or the currency, which may be taken from another argument."""
        try:
            return formatting.fill(self.code or self.money or "", args)
        except KeyError:
            return ""


def path_of(key: str) -> list[str]:
    """The names that lead to what a key of `formats` is about. Lists on the way are passed through."""
    return [name for name in re.split(r"\[\*?\]|\.", key) if name not in ("", "*")]


def why_never_applies(format: Format, key: str, schema: Any) -> str | None:
    """Why no call that fits the tool's schema could be shown in this format, if none could."""
    path = [key] if key in _properties(schema) else path_of(key)
    if not path or format.before == path[-1]:
        return english("This names no argument, or compares one with itself.")
    for names in ([*path[:-1], format.before], path) if format.before else (path,):
        found = schema
        for name in names:
            while isinstance(found, dict) and found.get("type") == "array":
                found = found.get("items")
            is_closed = isinstance(found, dict) and (
                (found.get("additionalProperties") is False and "patternProperties" not in found)
                or found.get("type") in ("string", "number", "integer", "boolean")
            )
            if is_closed and name not in _properties(found):
                return english("The tool's schema has no '{name}' there.").format(name=name) + suggestion(
                    name, _properties(found)
                )
            found = _properties(found).get(name)
    type = found.get("type") if isinstance(found, dict) else None
    fitting = ("number", "integer") if format.kind == "money" else ("string",)
    if format.kind != "before" and type in ("string", "number", "integer", "boolean", "object") and type not in fitting:
        return english(
            "The tool's schema says that this is of the type {kind}, which is never shown as {other}."
        ).format(kind=type, other=format.kind)
    return None


def _properties(schema: Any) -> dict[str, Any]:
    return dict(schema.get("properties", {})) if isinstance(schema, dict) else {}


def unknown_language(name: str) -> str | None:
    from pygments.lexers import get_all_lexers

    known = [alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases]
    if "{" in name or name.lower() in known:
        return None
    close = difflib.get_close_matches(name[:40].lower(), known)
    return english("'{name}' is not a language that Pygments knows.").format(name=name) + suggestion(name, close)
