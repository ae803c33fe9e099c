"""What the steps that must, or may, start before a step add up to."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from plans.core.plan.graph import Graph

Amounts = Mapping[Hashable, Decimal]


class Bounds(NamedTuple):
    least: Amounts
    most: Amounts


class CallOrder:
    """A set of steps is an integer with a bit for each, since a plan can have thousands of them."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def bounds(self, adds: Mapping[str, Amounts]) -> Callable[[str], Bounds]:
        """For each of these steps, what the others may have added before it starts, under the keys that it adds to."""
        steps: defaultdict[Hashable, list[str]] = defaultdict(list)
        for id, amounts in adds.items():
            for key in amounts:
                steps[key].append(id)
        adding: dict[Hashable, defaultdict[Decimal, int]] = {}
        for key, ids in steps.items():
            for id in ids if len(ids) > 1 else ():
                adding.setdefault(key, defaultdict(int))[adds[id][key]] |= self._bits[id]

        def total(key: Hashable, among: int) -> Decimal:
            return sum((amount * (bits & among).bit_count() for amount, bits in adding[key].items()), Decimal(0))

        def of_step(id: str) -> Bounds:
            keys = [key for key in adds[id] if key in adding]
            least = {key: total(key, self._before[id]) for key in keys}
            return Bounds(least, {key: total(key, ~(self._after[id] | self._bits[id])) for key in keys})

        return of_step

    def may_precede(self, one: str, other: str) -> bool:
        return one != other and not self._before[one] & self._bits[other]

    @cached_property
    def _bits(self) -> dict[str, int]:
        return {id: 1 << place for place, id in enumerate(self._graph.order)}

    @cached_property
    def _needs(self) -> dict[str, list[str]]:
        """The steps without whose success each cannot start."""
        return {
            id: [
                source
                for source, edges in node.edges.items()
                if node.spec.join == "all" and any(e.kind in ("data", "control") and not e.optional for e in edges)
            ]
            for id, node in self._graph.nodes.items()
        }

    @cached_property
    def _before(self) -> dict[str, int]:
        found = dict.fromkeys(self._graph.order, 0)
        for id in self._graph.order:
            for source in self._needs[id]:
                found[id] |= found[source] | self._bits[source]
        return found

    @cached_property
    def _after(self) -> dict[str, int]:
        found = dict.fromkeys(self._graph.order, 0)
        for id in reversed(self._graph.order):
            for source in self._needs[id]:
                found[source] |= found[id] | self._bits[id]
        return found
