"""Any JSON value as HTML, in full. This is not a template, because one value can hold a million others."""

import json
import re
from dataclasses import dataclass
from html import escape
from typing import Any

from django.utils.safestring import SafeString
from django.utils.translation import gettext

from plans.core.base.invisible import as_markup, spelt_out
from plans.core.evaluation.masks import MASK
from plans.core.evaluation.secret_refs import is_handle

MAX_COLUMNS = 7
MAX_INDENTS = 6  # any deeper, and the margins would fill a phone's screen

_HUNK = re.compile(r"^@@ -\d+(,\d+)? \+\d+(,\d+)? @@", re.MULTILINE)
_DIFF_LINES = {"+": ' class="added"', "-": ' class="removed"', "@": ' class="hunk"'}


@dataclass(frozen=True)
class Drawn:
    """A part of a value that is HTML already."""

    html: SafeString


def as_html(value: Any) -> SafeString:
    return SafeString(_value(value, 0))


def _value(value: Any, depth: int) -> str:
    if isinstance(value, Drawn):
        return value.html
    if is_handle(value):
        return _stand_in(value, gettext("Secret"))
    if isinstance(value, str) and MASK.fullmatch(value):
        return _marked(value)
    if isinstance(value, str):
        return _lines(value) if "\n" in value else f'<code class="v-text"><i>"</i>{_marked(value)}<i>"</i></code>'
    if not _is_nested(value):
        return f'<code class="v-plain">{json.dumps(value)}</code>'
    if depth >= MAX_INDENTS and not _holds_drawn(value):
        return f'<pre class="v-json">{as_markup(json.dumps(value, ensure_ascii=False))}</pre>'
    if isinstance(value, dict):
        return f'<dl class="v-object">{"".join(_field(key, item, depth) for key, item in value.items())}</dl>'
    if _is_table(value):
        return _table(value)
    return f'<ol class="v-list">{"".join(f"<li><div>{_value(item, depth + 1)}</div></li>" for item in value)}</ol>'


def _marked(text: str) -> str:
    return MASK.sub(lambda mask: _stand_in(mask[0], gettext("Masked")), as_markup(text))


def _stand_in(name: str, word: str) -> str:
    return f'<span class="v-secret" title="{name}"><span class="tag">{word}</span> <code>{name[-6:]}</code></span>'


def _lines(text: str) -> str:
    """Numbered, so that a line that wraps cannot be taken for two, nor an empty one overlooked."""
    classes = _DIFF_LINES if _HUNK.search(text) else {}
    lines = "".join(f"<span{classes.get(line[:1], '')}>{line}\n</span>" for line in _marked(text).split("\n"))
    return f'<pre class="v-lines">{lines}</pre>'


def _field(key: str, item: Any, depth: int) -> str:
    below = ' class="below"' if _is_block(item) else ""
    return f"<div{below}><dt>{_key(key)}</dt><dd>{_value(item, depth + 1)}</dd></div>"


def _key(key: str) -> str:
    return as_markup(key if key and key == key.strip() else f'"{key}"')


def _table(records: list[dict[str, Any]]) -> str:
    labels = {key: _key(key) for key in records[0]}
    head = "".join(f'<th scope="col">{label}</th>' for label in labels.values())
    cells = {key: f'<td data-label="{spelt_out(escape(key))}">' for key in labels}
    rows = "".join(
        f"<tr>{''.join(f'{cell}{_value(record[key], 0)}</td>' for key, cell in cells.items())}</tr>"
        for record in records
    )
    return f'<div class="v-records"><table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>'


def _is_table(items: list[Any]) -> bool:
    """Whether these are flat records with the same few fields."""
    keys = items[0].keys() if isinstance(items[0], dict) else ()
    return (
        len(items) > 1
        and 0 < len(keys) <= MAX_COLUMNS
        and all(isinstance(item, dict) and item.keys() == keys for item in items)
        and not any(_is_block(value) for item in items for value in item.values())
    )


def _holds_drawn(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, Drawn) or any(map(_holds_drawn, items))


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list | tuple) and bool(value)


def _is_block(value: Any) -> bool:
    if isinstance(value, Drawn):
        return value.html.startswith("<div")
    return _is_nested(value) or (isinstance(value, str) and "\n" in value)
