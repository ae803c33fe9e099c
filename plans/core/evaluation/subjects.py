"""What a call is about, so that a gate can list the other calls about the same thing."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from ledger.canonical import sha256
from plans.core.base import values
from plans.core.cel import expressions, interpreter
from plans.core.policy.document import Tool

MOST_SUBJECTS = 20
_ID = re.compile(r"(?<!pa)(?<!val)ids?(/\d+)?$", re.IGNORECASE)


def is_id(pointer: str) -> bool:
    return bool(_ID.search(pointer))


def by_ids(args: dict[str, Any]) -> dict[str, Any]:
    """The values of the arguments whose names end in `id`, by their hashes."""
    return _hashed(value for pointer, value in values.leaves(args) if is_id(pointer))


def subjects_of(tool: Tool, preview: dict[str, Any]) -> dict[str, Any]:
    """By the tool's own expression, if it has one that can be worked out."""
    if tool.about:
        (about,) = expressions.evaluate([tool.about], {"args": preview["args"], "context": preview.get("context", {})})
        if not isinstance(about, interpreter.Error):
            return _hashed(value for _, value in values.leaves(about))
    return by_ids(preview["args"])


def _hashed(found: Iterable[Any]) -> dict[str, Any]:
    hashed: dict[str, Any] = {}
    for value in found:
        if (key := values.key_of(value)) is not None:
            hashed[sha256(str(key.as_integer_ratio()) if isinstance(key, Decimal) else key)[:24]] = value
        if len(hashed) == MOST_SUBJECTS:
            break
    return hashed
