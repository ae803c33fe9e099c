"""`comes_from`, which reads the `origins` that were looked up for a call. What cannot be known is an error."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Self

from cel_expr_python import cel  # type: ignore[import-untyped]

from ledger.english import english
from plans.core.base import patterns, values
from plans.core.base.values import Key

USER = "user"


class Origins(dict[Key | None, list[str]]):
    """For each value in a call's arguments, where it appeared."""

    @classmethod
    def of(cls, scope: dict[str, Any]) -> Self | None:
        if (origins := scope.get("origins")) is None:
            return None
        known = ((pointer, value) for pointer, value in values.leaves(scope.get("args")) if pointer in origins)
        return cls((values.key_of(value), origins[pointer]) for pointer, value in known)


ORIGINS: ContextVar[Origins | None] = ContextVar("origins", default=None)  # of the call that is being evaluated


def comes_from(value: Any, sources: str | Sequence[str]) -> bool:
    if (origins := ORIGINS.get()) is None:
        raise ValueError(english("where the call's values came from is not known"))
    keys = [values.key_of(leaf) for _, leaf in values.leaves(value)]
    if not all(key in origins for key in keys):
        raise ValueError(english("comes_from() knows only the first 500 whole values of the call's arguments"))
    if _has_address_as_key(value):
        raise ValueError(english("comes_from() does not know where an address that is an object's key came from"))
    wanted = [sources] if isinstance(sources, str) else sources
    return all(any(_is_among(name, wanted) for name in origins[key]) for key in keys)


def _has_address_as_key(value: Any) -> bool:
    if isinstance(value, dict):
        return any(values.is_address(str(key).strip()) or _has_address_as_key(item) for key, item in value.items())
    return isinstance(value, list) and any(map(_has_address_as_key, value))


def _is_among(name: str, wanted: Sequence[str]) -> bool:
    return USER in wanted if name == USER else any(patterns.covers(pattern, name) for pattern in wanted)


_VALUES = (cel.Type.STRING, cel.Type.INT, cel.Type.UINT, cel.Type.DOUBLE, cel.Type.BOOL, cel.Type.LIST, cel.Type.MAP)
_SIGNATURES = [[value, sources] for value in _VALUES for sources in (cel.Type.STRING, cel.Type.LIST)]
DECLARATIONS = [
    cel.FunctionDecl(
        "comes_from",
        [cel.Overload(f"comes_from_{n}", cel.Type.BOOL, takes, impl=comes_from) for n, takes in enumerate(_SIGNATURES)],
    )
]
