"""Caches that hold text from plans, and must therefore be emptied when a plan is purged."""

from collections.abc import Callable
from functools import lru_cache
from typing import ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

_clears: list[Callable[[], None]] = []


def purgeable_cache(size: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        cached = lru_cache(size)(function)
        _clears.append(cached.cache_clear)
        return cast("Callable[P, T]", cached)

    return decorate


def forget_all() -> None:
    for clear in _clears:
        clear()
