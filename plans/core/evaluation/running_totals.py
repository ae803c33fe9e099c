"""A rule's running total over earlier calls. The runtime, the forecast and the trial all work it out here.

A series is the calls that one rule counts, in one tree of plans or under one agent. It is kept as prefix sums in the
order of the calls' times, so any span is the difference of two sums.

A call whose share is not known has no amount to add. Such calls are counted apart, in the same way, and a total is
known only over a span that holds none of them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Hashable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from ledger.canonical import digest
from plans.core.evaluation.matching import Share, Unknown
from plans.core.policy.document import PolicyRule

LONE_CALL_WINDOW = 86400

# The sum under one key of a series: all of it, or what came before a time.
PrefixSum = Callable[[Hashable, str, datetime | None], Decimal]


class Scope(NamedTuple):
    """The series that one call's total is read from."""

    tree: Hashable
    agents: Collection[Hashable]  # none if the rule has no window
    start: datetime  # of the window
    is_child: bool


def window_of(rule: PolicyRule, *, is_lone_call: bool) -> timedelta:
    """A call with no run has no plan to add up in, so it adds up with its agent's other such calls."""
    return timedelta(seconds=rule.window or (LONE_CALL_WINDOW if is_lone_call else 0))


def entry_of(share: Share | Unknown) -> Share:
    """What a call adds to a series, and under which key."""
    return share if isinstance(share, Share) else Share(Decimal(1), _unknown_key(share.per))


def unknown_keys(per: str) -> set[str]:
    """Those that count the unknown shares of one total, and the ones that may belong to any."""
    return {_unknown_key(None), _unknown_key(per)}


def earlier_total(sum_of: PrefixSum, scope: Scope, per: str, *, may_be_unknown: bool) -> Decimal | None:
    """The calls of the tree and, in the window, the other calls of whichever agent has most. None if not known."""

    def total(key: str) -> Decimal:
        if not scope.agents:
            return sum_of(scope.tree, key, None)
        in_window = max(sum_of(series, key, None) - sum_of(series, key, scope.start) for series in scope.agents)
        in_tree = sum_of(scope.tree, key, None) if scope.is_child else Decimal(0)
        return max(sum_of(scope.tree, key, scope.start) + in_window, in_tree)

    return None if may_be_unknown and any(map(total, unknown_keys(per))) else total(per)


class MemorySums:
    """Series that are not stored."""

    def __init__(self) -> None:
        self._series: dict[tuple[Hashable, str], tuple[list[datetime], list[Decimal]]] = {}

    def add(self, series: Hashable, entry: Share, at: datetime) -> None:
        times, sums = self._series.setdefault((series, entry.per), ([], [Decimal(0)]))
        place = bisect_right(times, at)
        times.insert(place, at)
        sums[place + 1 :] = [earlier + entry.amount for earlier in sums[place:]]

    def sum_of(self, series: Hashable, key: str, before: datetime | None) -> Decimal:
        times, sums = self._series.get((series, key), ((), [Decimal(0)]))
        return sums[bisect_left(times, before) if before else -1]


def _unknown_key(per: str | None) -> str:
    return digest(["unknown", per]) if per else ""
