"""Typed values as JSON, and back. Importing pydantic is slow, so this is imported only where plain JSON won't do."""

import json
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

_SEQUENCES = (list, tuple, deque)
_SETS = (set, frozenset)
_PLAIN = (str, int, float, bool, type(None))


def shown(value: Any) -> Any:
    """`value` as JSON data. Raises TypeError or ValueError if it has no such form."""
    return _as_json(_dumped(value))


def parsed(data: Any, annotation: Any) -> Any:
    adapter = _adapter(annotation) if isinstance(annotation, type) else TypeAdapter(annotation)
    return adapter.validate_json(json.dumps(data), by_alias=False, by_name=True)


def parsed_like(data: Any, model: Any) -> Any:
    """`data` in the types that `model` has, for a value whose annotation does not tell them."""
    if type(model) in _PLAIN:
        return data
    if isinstance(model, dict) and isinstance(data, dict):
        return {key: parsed_like(item, model.get(key)) for key, item in data.items()}
    if type(model) in _SEQUENCES + _SETS and isinstance(data, list):
        models = list(model) or [None]
        return type(model)(parsed_like(item, models[min(at, len(models) - 1)]) for at, item in enumerate(data))
    return parsed(data, type(model))


def matches(data: Any, value: Any) -> bool:
    """Whether `value` is what a reader of `data` expects. Parsing may drop a key, add one, or change a value."""
    return _matches(data, _dumped(value))


def can_show(annotation: Any) -> bool:
    try:
        schema = json.dumps(TypeAdapter(annotation).json_schema())
    except Exception:  # a type's own hooks may raise anything
        return False
    return '"format": "binary"' not in schema and '"format": "password"' not in schema


@lru_cache(256)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _dumped(value: Any) -> Any:
    return _adapter(Any).dump_python(value, by_alias=False, round_trip=True, warnings=False)


def _as_json(part: Any) -> Any:
    if isinstance(part, dict):
        return {_key(key): _as_json(item) for key, item in part.items()}
    if isinstance(part, _SEQUENCES):
        return [_as_json(item) for item in part]
    if isinstance(part, _SETS):  # sorted, so that another process asks about the same call
        return sorted(map(_as_json, part), key=json.dumps)
    if isinstance(part, bytes | bytearray | Iterator):
        raise TypeError("It holds bytes, a file or an iterator.")
    return part if type(part) in _PLAIN else to_jsonable_python(part)


def _key(key: Any) -> str:
    return key if type(key) is str else str(next(iter(to_jsonable_python({key: None}))))


def _matches(data: Any, part: Any) -> bool:
    if isinstance(part, dict):
        items = {_key(key): item for key, item in part.items()}
        return isinstance(data, dict) and data.keys() == items.keys() and all(_matches(data[k], items[k]) for k in data)
    if isinstance(part, _SEQUENCES):
        return isinstance(data, list) and len(data) == len(part) and all(map(_matches, data, part))
    if isinstance(part, _SETS):
        return len(data) == len(part) and all(any(_matches(one, item) for one in data) for item in part)
    if type(part) in _PLAIN:
        return bool(data == part) and isinstance(data, bool) == isinstance(part, bool)
    try:  # a time or a Decimal has several spellings
        return bool(parsed(data, type(part)) == part)
    except (TypeError, ValueError):
        return False
