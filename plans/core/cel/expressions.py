"""Expressions in documents: what they may read, what they do read, and their values."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import AfterValidator
from pydantic_core import PydanticCustomError

from ledger.english import english
from plans.core.base import sandbox
from plans.core.base.caches import purgeable_cache
from plans.core.cel import compiling, interpreter

MAX_LENGTH = 2000
# What is looked up once a call is bound. An expression reads `origins` only through `comes_from`.
LOOKED_UP = frozenset({"context", "origins"})

_STRING = r"""[rR]\"\"\".*?\"\"\"|[rR]'''.*?'''|[rR]"[^"]*"|[rR]'[^']*'|\"\"\"(?:\\.|.)*?\"\"\"|'''(?:\\.|.)*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""  # noqa: E501
_KEY = r"""\s*\.\s*(?P<field>[A-Za-z_]\w*+)(?!\s*\()|\s*\.\s*`(?P<ticked>[^`]+)`|\s*\[\s*(?P<q>["'])(?P<quoted>[^"'\\]*)(?P=q)\s*\]"""  # noqa: E501
_TOKEN = re.compile(rf"//[^\n]*|{_STRING}|(?<=[\w)\]}}])\s*\.\s*\w+|(?P<name>[A-Za-z_]\w*)(?:{_KEY})?", re.DOTALL)


@dataclass(frozen=True)
class Reads:
    """The variables that an expression reads, each with its key. No key means any part of it."""

    paths: frozenset[tuple[str, str | None]] = frozenset()

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(self.paths | other.paths)

    @property
    def variables(self) -> set[str]:
        return {name for name, _ in self.paths}

    def keys(self, variable: str) -> list[str]:
        return sorted(key for name, key in self.paths if name == variable and key is not None)

    def all_of(self, variable: str) -> bool:
        return (variable, None) in self.paths


@purgeable_cache(4096)
def reads(expression: str | None) -> Reads:
    tokens = list(_TOKEN.finditer(expression or ""))
    found = {
        (t["name"], t["field"] or t["ticked"] or t["quoted"]) for t in tokens if t["name"] in interpreter.VARIABLES
    }
    return Reads(frozenset(found | {("origins", None) for t in tokens if t["name"] == "comes_from"}))


@purgeable_cache(1024)
def paths(expression: str) -> list[str]:
    """The dotted paths in an expression, such as `output.order.total`."""
    names = "|".join(interpreter.VARIABLES)
    return re.findall(rf"(?<![\w.])(?:{names})\b(?:\.\w++(?!\())*", expression)


def require_compiles(expression: str, variables: frozenset[str]) -> str:
    """A field's validator. It compiles only under `compiling.compiled`."""
    if len(expression) > MAX_LENGTH:
        message = english("An expression may be at most {most:,} characters long.").format(most=MAX_LENGTH)
    elif "\0" in expression:
        message = english("An expression cannot hold a NUL character.")
    elif "on_behalf_of" not in variables and "comes_from" in expression and reads(expression).all_of("origins"):
        message = english("Only a policy's rules and `show` can use comes_from().")
    elif cause := compiling.complaint(expression, variables):
        message = f"`{expression}` {cause}."
        if re.search(r"steps\.(\d|\w+[-:]|\w*[^\x00-\x7f])", expression):
            message += " " + english("Write an id that is not a plain word as steps['the-id'].")
    else:
        return expression
    raise PydanticCustomError("bad_expression", "{message}", {"message": message})


def over(*variables: str) -> AfterValidator:
    """Marks a text field as an expression over these variables."""
    return AfterValidator(lambda expression: require_compiles(expression, frozenset(variables)))


def evaluate(expressions: list[str], scope: dict[str, Any]) -> list[Any]:
    """The value of each expression, or a `cel.Error` in its place."""
    return evaluate_each(expressions, [scope])[0]


def evaluate_each(expressions: list[str], scopes: list[dict[str, Any]]) -> list[list[Any]]:
    if not expressions or not scopes:
        return [[] for _ in scopes]
    try:
        return sandbox.run(interpreter.values, expressions, scopes)
    except sandbox.LimitExceeded as error:
        return [[interpreter.Error(str(error))] * len(expressions) for _ in scopes]


def evaluate_apart(expressions: list[str], scopes: list[dict[str, Any]]) -> list[list[Any]]:
    """The same, for scopes that are unrelated: one that runs out of time takes no other with it."""
    if len(scopes) < 2:
        return evaluate_each(expressions, scopes)
    try:
        return sandbox.run(interpreter.values, expressions, scopes)
    except sandbox.LimitExceeded:
        middle = len(scopes) // 2
        return [*evaluate_apart(expressions, scopes[:middle]), *evaluate_apart(expressions, scopes[middle:])]
