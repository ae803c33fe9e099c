"""One argument of a call as HTML: in its format, and a part at a time if it is huge."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from typing import Any, TypeVar

from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from approvals.pages import values
from approvals.pages.formats import markdown, rows
from approvals.pages.formats.rows import Row
from ledger.canonical import canonical
from plans.core.base import sandbox, shell
from plans.core.base.invisible import as_markup, spelt_out
from plans.core.policy.document import Tool
from plans.core.policy.formats import Format, path_of

T = TypeVar("T")

PART_CHARACTERS, PART_ROWS = 100_000, 1500  # what a phone lays out in a moment
MOST_COLOURED = 60_000
_LEAST_FOLDED = 4
_STYLES = {"was": "removed gone", "now": "added come"}


@dataclass(frozen=True)
class Drawing:
    html: SafeString
    is_exact: bool = True  # whether it is the value's own text, and no rendering of it
    script: shell.Script | None = None
    before: str | None = None  # the argument that it is compared with
    start: int = 0
    end: int | None = None  # the row at which the next part begins, if there is more
    characters_left: int = 0
    changes_left: int = 0


def before_of(tool: Tool, args: dict[str, Any], name: str) -> str | None:
    """The argument that holds what this one replaces."""
    earlier = (other for other, format in tool.formats.items() if format.before == name and other != name)
    return next(
        (other for other in earlier if other in args and name in args and _is_alike(args[other], args[name])), None
    )


def draw(
    tool: Tool, args: dict[str, Any], name: str, *, start: int = 0, share: float = 1, exact: bool = False
) -> Drawing:
    """`share` is how much of a page this argument may take."""
    value, format = args[name], None if exact else tool.formats.get(name)
    kind, before = format.kind if format else None, None if exact else before_of(tool, args, name)
    if before:
        texts = _as_text(args[before]), _as_text(value)
        found = tried(rows.difference, *texts) or rows.replacement(*texts)
        return _part(found, start, share, is_exact=False, before=before)
    if format and kind == "money" and type(value) in (int, float):
        return Drawing(money(value, format.filled(args)))
    text = value if isinstance(value, str) else canonical(value)
    is_huge = len(text) > PART_CHARACTERS * share or text.count("\n" if text is value else ",") > PART_ROWS * share
    if not (format and isinstance(value, str)) or kind in ("money", "before"):
        if is_huge or start:
            return _part(rows.plain(_as_text(value)), start, share)
        paths = [(path_of(key), each) for key, each in tool.formats.items() if key not in args and not exact]
        inner = [(path[1:], each) for path, each in paths if path[0] == name and path[1:]]
        return Drawing(values.as_html(_with_formats(value, inner, args)), is_exact=not inner)
    if kind == "markdown" and len(text) <= PART_CHARACTERS * share and (html := tried(markdown.rendered, text)):
        return Drawing(SafeString(f'<div class="v-markdown">{html}</div>'), is_exact=False)
    script = tried(shell.parse, text) if kind == "shell" and len(text) <= MOST_COLOURED else None
    return _part(_rows(text, format, args), start, share, script=script)


def _with_formats(value: Any, formats: list[tuple[list[str], Format]], around: dict[str, Any]) -> Any:
    """The value with each part that has a format drawn. A currency is sought beside it, and then further out."""
    if isinstance(value, list) and formats:
        return [_with_formats(item, formats, around) for item in value]
    if not (isinstance(value, dict) and formats):
        return value
    own = Tool.model_construct(risk="read", formats={path[0]: each for path, each in formats if len(path) == 1})
    scope, drawn = around | value, {}
    for name, item in value.items():
        drawing = draw(own, scope, name) if name in own.formats or before_of(own, value, name) else None
        deeper = [(path[1:], each) for path, each in formats if path[0] == name and path[1:]]
        is_whole = drawing and drawing.end is None
        drawn[name] = values.Drawn(drawing.html) if drawing and is_whole else _with_formats(item, deeper, scope)
    return drawn


def money(amount: float | Decimal, currency: str) -> SafeString:
    """Never rounded."""
    exact = Decimal(str(amount))
    places = max(2, -int(exact.as_tuple().exponent))
    return format_html('<code class="v-plain v-money">{} {}</code>', f"{exact:,.{places}f}", spelt_out(currency))


def fits(text: str) -> bool:
    """Whether one page can hold it whole."""
    return len(text) <= PART_CHARACTERS and text.count("\n") <= PART_ROWS


def as_rows(every: list[Row]) -> SafeString:
    runs = [(is_far, list(run)) for is_far, run in groupby(every, lambda row: row.style == "far")]
    html = "".join(_folded(run) if is_far and len(run) >= _LEAST_FOLDED else _pre(run) for is_far, run in runs)
    return SafeString(f'<div class="v-rows">{html}</div>')


def _rows(text: str, format: Format, args: dict[str, Any]) -> list[Row]:
    if format.kind == "patch":
        return tried(rows.patch, text) or rows.plain(text)
    language = format.filled(args) if format.kind == "code" else {"shell": "bash"}.get(format.kind, format.kind)
    return (len(text) <= MOST_COLOURED and language and tried(rows.coloured, text, language)) or rows.plain(text)


def _part(every: list[Row], start: int, share: float, **more: Any) -> Drawing:
    end, characters, count = start, 0, 0.0
    while end < len(every) and characters < PART_CHARACTERS * share and count < PART_ROWS * share:
        weight = 0.2 if every[end].style == "far" else 1  # a folded row is not laid out
        end, characters, count = end + 1, characters + int(every[end].length * weight), count + weight
    return Drawing(
        as_rows(every[start:end]),
        start=start,
        end=end if end < len(every) else None,
        characters_left=sum(row.length for row in every[end:]),
        changes_left=sum(row.style in _STYLES for row in every[end:]),
        **more,
    )


def _folded(run: list[Row]) -> str:
    words = gettext("{count:,} unchanged lines").format(count=len(run))
    return f"<details><summary>{words}</summary>{_pre(run)}</details>"


def _pre(run: list[Row]) -> str:
    def piece(style: str, text: str) -> str:
        return f'<b class="{style}">{as_markup(text)}</b>' if style else as_markup(text)

    lines = (
        f'<span data-n="{row.number}" class="{_STYLES.get(row.style, row.style)}">'
        f"{''.join(piece(*each) for each in row.pieces)}\n</span>"
        for row in run
    )
    return f'<pre class="v-lines">{"".join(lines)}</pre>'


def tried(function: Callable[..., T], *args: Any) -> T | None:
    """These libraries can be made to run for very long. The plain text will then do."""
    try:
        return sandbox.run(function, *args, seconds=1)
    except (sandbox.LimitExceeded, ValueError, RecursionError):
        return None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)


def _is_alike(one: Any, other: Any) -> bool:
    """The text 42 and the number would show no difference."""
    return isinstance(one, str) == isinstance(other, str)
