"""Compiling the expressions of a new document: in the sandbox, and all at once.

A stored document is parsed without this, so it opens whatever has become of the rules since.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from ledger.english import english
from plans.core.base import sandbox
from plans.core.base.problems import InvalidDocument, Problem
from plans.core.cel import interpreter

T = TypeVar("T")

VALIDATION_SECONDS = 5
TOO_SLOW = english("One document has {seconds} s of processor time for its expressions and schemas.").format(
    seconds=VALIDATION_SECONDS
)

# An expression, and the variables that it may read. Not as a frozenset: the sandbox's pickler fails on many of those.
Source = tuple[str, tuple[str, ...]]

_complaints: ContextVar[dict[Source, str | None] | None] = ContextVar("complaints", default=None)


def budget() -> sandbox.Budget:
    """The time for validating one document."""
    return sandbox.Budget(VALIDATION_SECONDS)


def compiled(parse: Callable[[], T]) -> T:
    """What `parse` gives, if the expressions that it meets compile. If not, a second parse finds their places."""
    met: dict[Source, str | None] = {}
    token = _complaints.set(met)
    try:
        try:
            parsed = parse()
        except InvalidDocument:
            if not _compile(met):
                raise
            return parse()
        return parse() if _compile(met) else parsed
    finally:
        _complaints.reset(token)


def complaint(expression: str, variables: frozenset[str]) -> str | None:
    """What `compiled` has found wrong with the expression so far."""
    met = _complaints.get()
    return None if met is None else met.setdefault((expression, tuple(sorted(variables))), None)


def _compile(met: dict[Source, str | None]) -> bool:
    """Fill in the complaints, and say whether there are any."""
    try:
        with budget().applied():
            met.update(zip(list(met), sandbox.run_each(interpreter.complaint, list(met)), strict=False))
    except sandbox.BudgetSpent:
        raise InvalidDocument(
            Problem("too_costly", (english("The expressions take too long to compile.") + " " + TOO_SLOW))
        ) from None
    except sandbox.ItemTooCostly as error:
        met[error.item] = english("is too costly to compile: {cause!s}").format(cause=error)
    return any(met.values())
