"""Coding assistants. A hook starts for each call, so it imports little, and only from the standard library."""

TYPE_CHECKING = False  # not from `typing`, which is slow to import
if TYPE_CHECKING:
    from typing import Any

    Json = Any
else:
    Json = object

__all__ = ["Json"]
