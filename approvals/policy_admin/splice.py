"""Copying one entry from a YAML text into another, and leaving every other character as it is.

An entry is a key with its value, or an item of a list, which goes by its `id`.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import yaml


class _Entry(NamedTuple):
    """A key with its value, as offsets into the text."""

    start: int
    end: int
    column: int
    is_inline: bool  # between braces
    is_item: bool


def spliced(text: str, source: str, path: Sequence[object], value: Any) -> str:
    """The text with `value` at `path`, spelt as in `source` where that fits. None takes the entry out.

    It adds no parent that is missing, so the caller must check what the result means.
    """
    if not (entries := _entries(text, path[:-1])):
        return text
    old, last = entries.get(path[-1]), list(entries.values())[-1]
    if value is None:
        return _without(text, old) if old else text
    label = "- " * (not last.is_inline) if last.is_item else f"{json.dumps(path[-1])}: "
    own, written = _entries(source, path[:-1]).get(path[-1]), label + json.dumps(value)
    if own and own.is_inline == last.is_inline:
        written = source[own.start : own.end]
        if not own.is_inline:
            written = written.replace(f"\n{' ' * own.column}", f"\n{' ' * last.column}")
    elif own and own.is_inline and re.fullmatch(r"\w+: .+", source[own.start : own.end]):  # also right in a block
        written = source[own.start : own.end]
    if old:
        return text[: old.start] + written + text[old.end :]
    if last.is_inline:
        return f"{text[: last.end]}, {written}{text[last.end :]}"
    end = _end_of_line(text, last.end)
    return f"{text[:end]}\n{' ' * last.column}{written}{text[end:]}"


def _without(text: str, entry: _Entry) -> str:
    before, after = text[: entry.start], text[entry.end :]
    if not entry.is_inline:
        return before.rstrip(" ") + text[_end_of_line(text, entry.end) + 1 :]
    if after.lstrip().startswith(","):
        return before + after.lstrip()[1:].lstrip()
    return before.rstrip().removesuffix(",") + after


def _entries(text: str, path: Sequence[object]) -> dict[object, _Entry]:
    """Those of the mapping or the list at this path."""
    # A policy may have a tab between tokens, which this loader refuses. A space keeps every offset.
    node: Any = yaml.compose(text.replace("\t", " "), yaml.SafeLoader)
    for name in path:
        node = next((value for key, _, value in _children(node) if key == name), None)
    is_item, found = isinstance(node, yaml.SequenceNode), dict[object, _Entry]()
    for key, first, value in _children(node):
        start = first.start_mark.index
        if is_item and not node.flow_style:
            start = [*re.finditer(r"(?m)^ *(-)\s", text[:start])][-1].start(1)
        column = start - text.rfind("\n", 0, start) - 1
        found[key] = _Entry(start, _end(text, value), column, bool(node.flow_style), is_item)
    return found


def _children(node: yaml.Node | None) -> list[tuple[object, yaml.Node, yaml.Node]]:
    """Each with its name, the node at which it begins, and its value."""
    if isinstance(node, yaml.SequenceNode):
        names = ({key: value.value for key, _, value in _children(item)} for item in node.value)
        return [(name.get("id", n), item, item) for n, (name, item) in enumerate(zip(names, node.value, strict=True))]
    return [(key.value, key, value) for key, value in node.value] if isinstance(node, yaml.MappingNode) else []


def _end(text: str, node: Any) -> int:
    """A block's own mark lies past the comments that follow it, so go by its last leaf."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return len(text[: node.end_mark.index].rstrip())


def _end_of_line(text: str, index: int) -> int:
    return f"{text}\n".index("\n", index)
