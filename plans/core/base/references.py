"""`${root.path}` references inside arguments: finding them, and putting values in their place."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base.parsing import MAX_BYTES, read_output
from plans.core.base.problems import InvalidDocument, Path, suggestion

EVERY = -1  # `[*]` in a path

_PART = re.compile(r"""\.([^.\[\]{}]+)|\[(\d{1,9})\]|\[("(?:[^"\\]|\\.)*")\]|\['([^']*)'\]|\[\*\]""")


class BadReference(ValueError):
    """A reference is malformed, or leads to nothing."""


@dataclass(frozen=True)
class Reference:
    text: str
    root: str
    path: Path

    def split(self, step_ids: Collection[str]) -> tuple[str, Path]:
        """The step that is meant and the path in its output. An id may hold dots, so the longest match wins."""
        name, length = str(self.path[0]), 1
        joined = name
        for count, part in enumerate(self.path[1:64], 2):
            if not isinstance(part, str):
                break
            joined = f"{joined}.{part}"
            if joined in step_ids and self.text.startswith(f"${{{self.root}.{joined}"):
                name, length = joined, count
        return name, self.path[length:]


def pieces(text: str, roots: tuple[str, ...]) -> list[str | Reference]:
    """Text cut into its plain parts and its references."""
    if "${" not in text:
        return [text]
    found: list[str | Reference] = []
    position = 0
    while start := _opening(roots).search(text, position):
        found.append(text[position : start.start()])
        position = start.end()
        if not start[1]:
            found.append("${")
            continue
        path: list[str | int] = []
        while part := _PART.match(text, position):
            path.append(_key(part))
            position = part.end()
        if not path or not text.startswith("}", position):
            raise BadReference(
                english(
                    "'{text}' is not a reference. A path is made of .key, [0], [\"a.b\"] and [*], and ends with "
                    "}}. Write $${{ for plain text."
                ).format(text=text[start.start() : position + 20])
            )
        position += 1
        found.append(Reference(text[start.start() : position], start[1], tuple(path)))
    return [piece for piece in (*found, text[position:]) if piece]


def find(value: Any, roots: tuple[str, ...], at: Path = ()) -> Iterator[tuple[Path, Reference, bool]]:
    """Each reference in `value`, with its place and whether it is the whole string."""
    if isinstance(value, str):
        parts = pieces(value, roots)
        yield from ((at, part, len(parts) == 1) for part in parts if isinstance(part, Reference))
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from find(item, roots, (*at, key))


def substitute(value: Any, roots: tuple[str, ...], look_up: Callable[[Reference], Any]) -> Any:
    room = MAX_BYTES

    def fetch(reference: Reference) -> Any:
        nonlocal room
        found = look_up(reference)
        room -= len(canonical(found))
        if room < 0:
            raise BadReference(
                english("The references add up to more than {number} MB.").format(number=MAX_BYTES // 2**20)
            )
        return found

    def fill(text: str) -> Any:
        parts = [fetch(part) if isinstance(part, Reference) else part for part in pieces(text, roots)]
        return parts[0] if len(parts) == 1 else "".join(map(as_text, parts))

    return _map_text(value, fill)


def follow(reference: Reference, value: Any, path: Path, unpack: Callable[[str], Any] = str) -> Any:
    """The value at `path`. Where the path goes on into text, it goes into what `unpack` makes of that."""
    for position, key in enumerate(path):
        value = unpack(value) if isinstance(value, str) else value
        if key == EVERY and isinstance(value, list):
            return [follow(reference, item, path[position + 1 :], unpack) for item in value]
        if isinstance(key, int) and not (isinstance(value, list) and key < len(value)):
            cause = (
                english("the list is {count} long").format(count=len(value))
                if isinstance(value, list)
                else english("the value there is not a list")
            )
            raise BadReference(english("{text} leads nowhere: {cause!s}.").format(text=reference.text, cause=cause))
        if isinstance(key, str) and not (isinstance(value, dict) and key in value):
            hint = suggestion(key, value) if isinstance(value, dict) else ""
            raise BadReference(
                english("{text} leads nowhere: there is no '{key}'.").format(text=reference.text, key=key) + hint
            )
        value = value[key]
    return value


def unpacked(text: str) -> Any:
    """The JSON that the text holds, or else the text."""
    try:
        return read_output(text.encode())
    except InvalidDocument:
        return text


def escaped(value: Any) -> Any:
    """`value` written so that nothing in it is read as a reference."""
    return _map_text(value, lambda text: text.replace("${", "$${"))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value)


def _map_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _key(part: re.Match[str]) -> str | int:
    name, index, double_quoted, single_quoted = part.groups()
    if double_quoted:
        try:
            return str(json.loads(double_quoted)).encode().decode()
        except ValueError:
            raise BadReference(english("{text} is not a JSON string.").format(text=double_quoted)) from None
    if index:
        return int(index)
    return name or (EVERY if single_quoted is None else single_quoted)


@lru_cache
def _opening(roots: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"\$\$\{{|\$\{{({'|'.join(roots)})(?=[.\[])")
