"""What Plangate is told of a tool, once, to fill the form in which an admin rates it."""

from collections.abc import Mapping
from typing import Any

from plangate_client._json import encode, sanitized
from plangate_client.errors import NotJson

_LARGEST = 20_000


def hint_of(description: str | None, args_schema: Any = None, annotations: Any = None) -> dict[str, Any]:
    parts = {"args_schema": args_schema, "annotations": annotations}
    return {"description": description or "", **{key: part for key, part in parts.items() if isinstance(part, dict)}}


def fitting(hint: Mapping[str, Any]) -> dict[str, Any]:
    """A hint must never stand in the way of its call, so one that is large or no JSON keeps only its description."""
    brief = {"description": sanitized(str(hint.get("description") or "")[:1000])}
    try:
        return whole if len(encode(whole := {**hint, **brief})) <= _LARGEST else brief
    except NotJson:
        return brief
