"""Suggestions for any other tool, from the calls of it that people have approved."""

from collections.abc import Mapping, Sequence
from typing import Any

from ledger.canonical import canonical
from plans.core.analysis.outliers import is_amount, outlier_indexes
from plans.core.analysis.suggestions.tables import FREE_ANYWHERE
from plans.core.analysis.suggestions.wanted import Wanted
from plans.core.evaluation import bounds
from plans.core.evaluation.binding import by_value
from plans.core.policy.document import Tool

Args = Mapping[str, Any]

CALLS_FOR_EACH = 10  # that was approved
STRETCH = 2  # how far past the earlier amounts the call that is being approved may take a range


def of_approved(name: str, tool: Tool, args: Args, approved: Sequence[Args]) -> list[Wanted]:
    """Bounds that hold only values of `args` and of the earlier calls like it. Empty if none was like it."""
    named = args.keys() - FREE_ANYWHERE
    earlier = [each for each in approved if each.keys() - FREE_ANYWHERE == named]
    amounts = {key for key in named if is_amount(tool, key, [args[key]]) and bounds.is_number(args[key])}
    # Only calls that agree in all else, so that an amount which was approved in yen says nothing of dollars.
    alike = [
        each for each in earlier if all(_is_alike(each[key], args[key], is_amount=key in amounts) for key in named)
    ]
    odd = {n for key in amounts for n in outlier_indexes([each[key] for each in (*alike, args)], is_amount=True)}
    if len(alike) in odd or not (usual := [each for n, each in enumerate(alike) if n not in odd]):
        return []
    found: dict[str, Mapping[str, Any]] = {}
    for key in (key for key in args if key in named):
        values = [each[key] for each in usual]
        if key not in amounts:
            found[key] = {"equals": args[key]}
        elif abs(args[key]) <= STRETCH * max(map(abs, values)):
            found[key] = {"min": min(*values, args[key]), "max": max(*values, args[key])}
        else:
            return []
    found |= {key: {"any": True} for each in (args, *usual) for key in sorted(FREE_ANYWHERE.intersection(each))}
    return [Wanted(name, found, most_calls=CALLS_FOR_EACH * (len(usual) + 1))]


def _is_alike(earlier: Any, value: Any, *, is_amount: bool) -> bool:
    if is_amount:
        return bounds.is_number(earlier) and (earlier < 0) == (value < 0)
    return canonical(by_value(earlier)) == canonical(by_value(value))
