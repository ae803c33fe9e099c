"""Caches that hold text from plans, and must therefore be emptied when a plan is purged."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any, ParamSpec, TypeVar, cast

import cachetools

P = ParamSpec("P")
T = TypeVar("T")

_clears: list[Callable[[], None]] = []


def purgeable_cache(
    size: int, size_of: Callable[[Any], int] | None = None
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """`size` is a number of results, or else the most that their `size_of` may add up to."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        cached: Any
        if size_of:
            cached = cachetools.cached(cachetools.LRUCache(size, size_of), lock=threading.Lock())(function)
        else:
            cached = lru_cache(size)(function)
        _clears.append(cached.cache_clear)
        return cast("Callable[P, T]", cached)

    return decorate


def forget_all() -> None:
    for clear in _clears:
        clear()
