"""What the policy says an argument is, so that a reviewer is shown it as that."""

import difflib
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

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
            raise ValueError("Give a kind, or one of {code: LANGUAGE}, {money: CURRENCY} and {before: ARGUMENT}.")
        return self

    def filled(self, args: dict[str, Any]) -> str:
        """The language or the currency, which may be taken from another argument."""
        try:
            return formatting.fill(self.code or self.money or "", args)
        except KeyError:
            return ""


def unknown_language(name: str) -> str | None:
    from pygments.lexers import get_all_lexers

    known = [alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases]
    if "{" in name or name.lower() in known:
        return None
    close = difflib.get_close_matches(name[:40].lower(), known)
    return f"'{name}' is not a language that Pygments knows.{suggestion(name, close)}"
