"""What the states of a step's dependencies mean for it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum, auto

from plans.core.plan.document import Dependency
from plans.core.plan.graph import Graph, Node

# Beside the stored states, these functions know `blocked`, and `partial`: failed, with an output that can be used.
LOST = frozenset({"failed", "partial", "cancelled", "blocked"})
ENDED = LOST | {"succeeded", "skipped"}

Condition = Callable[[Dependency], bool | None]


class Verdict(Enum):
    GO = auto()
    WAIT = auto()
    SKIP = auto()
    BLOCK = auto()


def verdict(node: Node, states: Mapping[str, str], holds: Condition = lambda _: True) -> Verdict:
    """Whether a pending step can be bound. `holds` works out a `when`, or gives None while it cannot yet."""
    joined, required = [], []
    for source, edges in node.edges.items():
        if own := [_edge(edge, states[source], holds) for edge in edges if edge.kind in ("data", "control")]:
            joined.append((states[source], _all(own)))
        required += [_edge(edge, states[source], holds) for edge in edges if edge.kind in ("approval", "resource")]
    return _all([_join(node.spec.join, joined), *required])


def with_blocked(graph: Graph, states: Mapping[str, str]) -> dict[str, str]:
    """The states, with `blocked` for each pending step that can no longer get its dependencies."""
    derived = dict(states)
    if not LOST.isdisjoint(states.values()):
        for id in graph.order:
            if derived[id] == "pending" and verdict(graph.nodes[id], derived) is Verdict.BLOCK:
                derived[id] = "blocked"
    return derived


def scope(graph: Graph, states: Mapping[str, str], steps: Iterable[str], assumptions: Collection[str]) -> set[str]:
    """What a trigger that names these steps and assumptions puts in question. `states` include `blocked`."""

    def can_do_without(source: str, id: str) -> bool:
        node = graph.nodes[id]
        gated_on_it = any(edge.kind == "approval" for edge in node.edges[source])
        return states[source] in LOST and node.spec.join != "all" and states[id] != "blocked" and not gated_on_it

    specs = graph.specs.values() if assumptions else ()  # or each of many triggers would scan every step
    assuming = (spec.id for spec in specs if any(name in assumptions for name in spec.assumes))
    return graph.downstream([*steps, *assuming], can_do_without)


def _edge(edge: Dependency, state: str, holds: Condition) -> Verdict:
    if state not in ENDED:
        return Verdict.WAIT
    if edge.kind == "resource":
        return Verdict.GO
    if state == "skipped":
        return Verdict.GO if edge.optional else Verdict.SKIP
    if state in LOST:
        return Verdict.BLOCK
    return {True: Verdict.GO, False: Verdict.SKIP, None: Verdict.WAIT}[holds(edge) if edge.when else True]


def _all(verdicts: Collection[Verdict]) -> Verdict:
    return next((worst for worst in (Verdict.SKIP, Verdict.BLOCK, Verdict.WAIT) if worst in verdicts), Verdict.GO)


def _join(join: str, sources: list[tuple[str, Verdict]]) -> Verdict:
    verdicts = {result for _, result in sources}
    if join == "all" or not sources:
        return _all(verdicts)
    condition_is_false = ("succeeded", Verdict.SKIP) in sources
    if join == "settled" and condition_is_false:
        return Verdict.SKIP
    if join == "any" and Verdict.GO in verdicts:
        return Verdict.GO
    if Verdict.WAIT in verdicts:
        return Verdict.WAIT
    if join == "settled" and (Verdict.GO in verdicts or ("partial", Verdict.BLOCK) in sources):
        return Verdict.GO
    return Verdict.BLOCK if Verdict.BLOCK in verdicts and not condition_is_false else Verdict.SKIP
