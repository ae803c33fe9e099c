"""Canonical text: the one spelling of a JSON value that is hashed, signed and stored."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


@dataclass(frozen=True)
class Encoded:
    """Stands for a value that has been written out already, because it may be large."""

    text: str


def canonical(value: Any) -> str:
    return value.text if isinstance(value, Encoded) else _ENCODER.encode(value)


def canonical_object(fields: Mapping[str, Any]) -> str:
    """As `canonical`, for an object whose own values may be `Encoded`."""
    if Encoded not in map(type, fields.values()):
        return canonical(fields)
    return "".join(["{", ",".join(f"{canonical(name)}:{canonical(fields[name])}" for name in sorted(fields)), "}"])


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def digest(value: Any) -> str:
    return sha256(canonical(value))
