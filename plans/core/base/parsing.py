"""From the bytes of a JSON or YAML document to plain data, within the limits."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import yaml
from pydantic.alias_generators import to_snake
from yamlcore import CCoreLoader

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base.problems import InvalidDocument, Path, Problem

MAX_BYTES = 10 * 1024 * 1024
MAX_NESTING = 64
MAX_YAML_NODES = 400_000

Syntax = Literal["json", "yaml"]

_FENCE = re.compile(r"\s*(```+)[\w-]*[ \t]*(?=\r?\n)")
_ESCAPE = re.compile(rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<half>u[dD][89a-fA-F][0-9a-fA-F]{2}))")
_TOO_DEEP = english("The document is nested more than {most} deep.").format(most=MAX_NESTING)


def read(raw: bytes, syntax: Syntax | None = None) -> Any:
    """Parse a document. With no `syntax`, one that opens with a brace is JSON."""
    if len(raw) > MAX_BYTES:
        raise _syntax_error(english("The document is larger than {number} MB.").format(number=MAX_BYTES // 2**20))
    try:
        text = _text(raw)
        if not text.strip():
            raise _syntax_error(english("The document is empty."))
        is_json = syntax == "json" if syntax else text.lstrip().startswith("{")
        return checked(json.loads(text, object_pairs_hook=_unique) if is_json else _load_yaml(text))
    except UnicodeDecodeError as error:
        raise _syntax_error(
            english("This is not UTF-8. Save it as UTF-8."), raw.count(b"\n", 0, error.start) + 1
        ) from None
    except json.JSONDecodeError as error:
        raise _syntax_error(
            english("This is not JSON: {msg} (column {colno}).").format(msg=error.msg, colno=error.colno), error.lineno
        ) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise _syntax_error(
            (english("This is not YAML: {cause!s}.").format(cause=cause) + _unseen(text, line)), line
        ) from None
    except RecursionError:
        raise _syntax_error(_TOO_DEEP) from None
    except (yaml.YAMLError, ValueError, KeyError, IndexError) as error:
        raise _syntax_error(
            english("This cannot be read: {detail}").format(detail=str(error).splitlines()[0])
        ) from None


def read_output(raw: bytes) -> Any:
    """Parse the JSON that tells of a call. The call has been made, so a broken character must not lose it."""
    return read(mended(raw) if len(raw) <= MAX_BYTES else raw, "json")


def mended(raw: bytes) -> bytes:
    """JSON with U+FFFD for each byte that is not UTF-8, and for each half of a character that was cut in two."""
    whole = _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["half"] else escape[0], raw)
    return whole.decode(errors="replace").encode()


def checked(data: Any) -> Any:
    """Refuse data that is too deep, or that canonical text cannot hold."""
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(MAX_NESTING):
        values = (item.values() if isinstance(item, dict) else item for item in level)
        level = [value for group in values for value in group if type(value) in (dict, list)]
    if level:
        raise _syntax_error(_TOO_DEEP)
    try:
        canonical(data).encode()
    except UnicodeEncodeError:
        raise _syntax_error(english("Some text holds a lone surrogate, which is half of a character.")) from None
    except ValueError:
        raise _syntax_error(english("NaN and Infinity are not JSON numbers.")) from None
    return data


def with_lines(problems: Iterable[Problem], raw: bytes) -> list[Problem]:
    """Add to each problem the line of `raw` that its path leads to."""
    problems = list(problems)
    # A syntax error has its own line, and its document may not be safe to compose.
    if not problems or len(raw) > 2**20 or any(problem.code == "syntax" for problem in problems):
        return problems
    try:
        root = yaml.compose(_text(raw), CCoreLoader)
    except yaml.YAMLError:  # JSON allows a few things that libyaml does not, such as surrogate pairs
        return problems
    return [
        replace(problem, line=_line(root, problem.path)) if root and problem.path else problem for problem in problems
    ]


def _line(node: yaml.Node, path: Path) -> int:
    mark = node.start_mark
    for part in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            mark = node.start_mark
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if part in (key.value, to_snake(key.value)):
                    node, mark = value, key.start_mark
                    break
    return int(mark.line) + 1


def _text(raw: bytes) -> str:
    """The text inside a Markdown code fence, on the lines where it stood, or else all of it."""
    text = raw.decode("utf-8-sig")
    if (fence := _FENCE.match(text)) and (body := text[fence.end() :].rstrip()).endswith(fence[1]):
        return "\n" * fence[0].count("\n") + body.removesuffix(fence[1])
    return text


def _unseen(text: str, line: int | None) -> str:
    """Names a cause that the author cannot see on the screen."""
    nearby = "".join(text.split("\n")[max(line - 2, 0) : line]) if line else ""
    if "\t" in nearby:
        return " " + english("There is a tab here: use plain spaces.")
    return (" " + english("There is a no-break space here: use plain spaces.")) if "\xa0" in nearby else ""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise _syntax_error(english("The key '{key}' is given twice.").format(key=key[:80]))
    return mapping


class _Loader(CCoreLoader):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        for key, _ in node.value:
            key.tag = "tag:yaml.org,2002:str"  # JSON has only text keys, so `404:` means "404"
        return super().construct_mapping(node, deep)


def _load_yaml(text: str) -> Any:
    # Scan first: libyaml composes recursively in C, and a few aliases can stand for gigabytes.
    depth = 0
    for count, event in enumerate(yaml.parse(text, CCoreLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            line = event.start_mark.line + 1 if event.start_mark else None
            raise _syntax_error(
                english("YAML aliases such as *{anchor} are refused. Write the value out.").format(anchor=event.anchor),
                line,
            )
        if depth > MAX_NESTING:
            raise _syntax_error(_TOO_DEEP)
        if count > MAX_YAML_NODES:
            raise _syntax_error(
                english("YAML is limited to {most:,} keys and values. Send JSON instead.").format(most=MAX_YAML_NODES)
            )
    return yaml.load(text, _Loader)  # noqa: S506 - the core schema builds only plain data


def _syntax_error(message: str, line: int | None = None) -> InvalidDocument:
    return InvalidDocument(Problem("syntax", message, line=line))
