"""Filling the policy's `{argument}` templates, and naming calls and numbers for people."""

import re
from decimal import Decimal
from string import Formatter
from typing import Any

from ledger.english import english
from plans.core.base.references import as_text

_HEADLINE_LENGTH = 70
_UNITS = {
    "ms": english("{number} ms"),
    "s": english("{number} s"),
    "min": english("{number} min"),
    "h": english("{number} h"),
    "d": english("{number} d"),
}
_TWO_UNITS = {
    "min": english("{first} min {last} s"),
    "h": english("{first} h {last} min"),
    "d": english("{first} d {last} h"),
}
_MAIN = [
    re.compile(names, re.IGNORECASE)
    for names in ("amount|total|price", "path|file|url|command|query|^to$|recipient", "ids?$|name|title|subject", "")
]


def require_template(template: str) -> str:
    for _, field, spec, conversion in Formatter().parse(template):
        if field == "" or conversion or "{" in (spec or ""):
            raise ValueError(
                english("A placeholder names an argument and may give a format: {amount} or {amount:,.2f}.")
            )
    return template


def fill(template: str, args: dict[str, Any]) -> str:
    """The template with its placeholders filled. Raises KeyError for an absent argument."""
    parts = []
    for text, field, spec, _ in Formatter().parse(template):
        parts.append(text)
        if field is not None:
            parts.append(_formatted(_argument(field, args), spec))
    return "".join(parts)


def arguments_of(template: str) -> list[str]:
    """The names of the arguments that the template may read."""
    fields = [field for _, field, _, _ in Formatter().parse(template) if field]
    return list(dict.fromkeys([*fields, *(re.split(r"[.\[]", field)[0] for field in fields)]))


def summary(template: str | None, tool: str | None, args: dict[str, Any], objective: str) -> str:
    """A call in one sentence. Only the policy and the bound values speak, unless there is no tool."""
    if template:
        try:
            return fill(template, args)
        except KeyError:
            pass
    if tool is None:
        return objective
    short = [f"{name} {as_text(value)}" for name, value in args.items()]
    if sum(map(len, short)) > _HEADLINE_LENGTH:
        short = _main_arguments(args)
    return (
        english("Call {tool} with {names}").format(tool=tool, names=", ".join(short))
        if short
        else english("Call {tool}").format(tool=tool)
    )


def _main_arguments(args: dict[str, Any]) -> list[str]:
    """As many whole values as fit, those that say most first. An ellipsis stands for the others."""
    plain = [(name, as_text(value)) for name, value in args.items() if type(value) in (str, int, float)]
    found, room = list[str](), _HEADLINE_LENGTH
    for name, text in sorted(plain, key=lambda each: next(n for n, kind in enumerate(_MAIN) if kind.search(each[0]))):
        if text.strip() and "\n" not in text and (size := len(name) + 1 + len(text)) <= (room if found else 2 * room):
            found.append(f"{name} {text}")
            room -= size
    return [*found, "…"] if 0 < len(found) < len(args) else found


def number(value: Decimal | float) -> str:
    return f"{Decimal(str(value)).normalize():,f}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return _in_unit(f"{seconds * 1000:.0f}", "ms") if 0 < seconds < 0.1 else _in_unit(f"{round(seconds, 1):g}", "s")
    if seconds < 60:
        return _in_unit(f"{round(seconds, 1 if seconds < 10 else 0):g}", "s")
    units = [("min", 1, 60), ("h", 60, 60), ("d", 3600, 24)]
    large, size, ratio = units[(seconds >= 3570) + (seconds > 86400)]
    whole, rest = divmod(round(seconds / size), ratio)
    if rest and whole < 5:
        return _TWO_UNITS[large].format(first=whole, last=rest)
    return _in_unit(whole + (rest * 2 >= ratio), large)


def series(words: list[str], most: int = 5, joiner: str = "and") -> str:
    """`a, b and c`, with a count in place of those past `most`."""
    if len(words) > most:
        words = [*words[: most - 1], english("{number:,} more").format(number=len(words) - most + 1)]
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else "".join(words)


def _in_unit(number: object, unit: str) -> str:
    return _UNITS[unit].format(number=number)


def _argument(field: str, args: dict[str, Any]) -> Any:
    # Keys and indexes only: `str.format` would also walk Python attributes.
    value: Any = args
    for key in [field] if field in args else re.findall(r"[^.\[\]]+", field):
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict):
            value = value[key]
        else:
            raise KeyError(field)
    return value


def _formatted(value: Any, spec: str | None) -> str:
    if spec and type(value) in (int, float, str):
        try:
            return format(value, spec)
        except (ValueError, OverflowError):
            pass
    return as_text(value)
