"""Changing entries of a policy's text. Its comments, its layout and all else stay as they were written."""

import json
from contextlib import suppress
from typing import Any

import yaml
from yamlcore import CoreDumper

from approvals.policy_admin.splice import spliced
from ledger.english import english
from plans.core.base.parsing import read
from plans.core.base.problems import InvalidDocument
from plans.errors import Unusable


class PolicyText:
    """`put` changes the text and its `data` alike, and `finished` holds the one against the other."""

    def __init__(self, text: str) -> None:
        self._is_json, self.text = _is_json(text), text
        self.data: dict[str, Any] = self._parsed()

    def put(self, path: list[str], value: Any, source: str | None = None) -> None:
        """Set an entry, spelt as in `source` if that has it. None takes it out. A rule goes by its id."""
        parent: Any = self.data
        for depth, name in enumerate(path[:-1]):
            child = _child(parent, name)
            if not child:  # so it is written together with its first entry
                whole = [value] if path[depth:] == ["rules", path[-1]] else _nested(path[depth + 1 :], value)
                if source:
                    source = spliced(_written(path, value), source, path, value)
                self.put(path[: depth + 1], whole, source)
                return
            if depth == 0 and name == "rules" and isinstance(child, dict):  # one rule, written without its list
                self.put(["rules"], child := [child])
            parent = child
        if value is None and isinstance(parent, list) and len(parent) == 1:  # a block cannot spell an empty list
            self.put(path[:-1], None)
            return
        if not self._is_json:
            with suppress(yaml.YAMLError):  # then the text falls behind the data, and `finished` says so
                self.text = spliced(self.text, source or _written(path, value), path, value)
        if isinstance(parent, list):
            at = next((n for n, each in enumerate(parent) if each.get("id") == path[-1]), len(parent))
            parent[at : at + 1] = [] if value is None else [value]
        elif value is None:
            del parent[path[-1]]
        else:
            parent[path[-1]] = value

    def finished(self) -> str:
        if self._is_json:
            self.text = json.dumps(self.data, indent=2, ensure_ascii=False)
        self.text = self.text.rstrip("\r\n") + "\n"
        with suppress(InvalidDocument):
            if self._parsed() == self.data:
                return self.text
        raise Unusable(
            "not_editable", english("The change cannot be fitted into the way that this policy's YAML is written.")
        )

    def _parsed(self) -> Any:
        """A copy, or the places that an anchor shares an entry with would change with it, and seem to be meant."""
        return json.loads(json.dumps(read(self.text.encode(), "json" if self._is_json else "yaml")))


def _child(parent: Any, name: str) -> Any:
    return parent.get(name) if isinstance(parent, dict) else next(each for each in parent if each.get("id") == name)


def _nested(path: list[str], value: Any) -> Any:
    return {path[0]: _nested(path[1:], value)} if path else value


class _Dumper(CoreDumper):  # type: ignore[misc]
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)  # a list's items too


def _written(path: list[str], value: Any) -> str:
    """A document that has only this entry."""
    if path[0] == "rules" and len(path) > 1:
        data = {"rules": [value if len(path) == 2 else {"id": path[1], **_nested(path[2:], value)}]}
    else:
        data = _nested(path, value)
    style = None if isinstance(value, dict | list) or len(path) > 1 else False  # None puts the innermost on one line
    style = True if path[0] == "values" and isinstance(value, list) else style  # fits a block and braces alike
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=style, width=110)


def _is_json(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(json.loads(text), dict)
    return False
