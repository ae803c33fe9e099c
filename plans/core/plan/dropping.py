"""What dropping steps does to the others: which must go too, and how the rest keep their order."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from plans.core.plan.document import Dependency
from plans.core.plan.graph import Graph, Node

_JOINED = ("data", "control")


class Rewired(NamedTuple):
    """A step that stays, though it came after one that is dropped."""

    depends_on: list[Dependency]
    join: str
    is_weakened: bool  # it has lost a condition, a checkpoint or an approval


class _Passed(NamedTuple):
    """What a dropped step hands on to those that came after it."""

    sources: dict[str, Dependency]
    had_safeguard: bool


def with_followers(graph: Graph, ids: Iterable[str]) -> dict[str, str | None]:
    """These steps and all that need their results, each of those with a step that it needs."""
    dropped: dict[str, str | None] = dict.fromkeys(ids)
    readers = readers_of(graph)
    queue = list(dropped)
    for source in queue:
        for id in readers[source]:
            if id not in dropped and needs(graph, id, source, dropped):
                dropped[id] = source
                queue.append(id)
    return {id: dropped[id] for id in graph.in_order(dropped)}


def readers_of(graph: Graph) -> dict[str, list[str]]:
    """Each step's dependents, and the steps whose `compensate` reads it, which is no dependency."""
    found = {id: list(dependents) for id, dependents in graph.dependents.items()}
    for id, node in graph.nodes.items():
        for use in node.uses:
            if use.field == "compensate" and use.step in found and use.step != id:
                found[use.step].append(id)
    return found


def needs(graph: Graph, id: str, source: str, dropped: Collection[str]) -> bool:
    """Whether the step cannot do without the result of `source`, which is among the `dropped`."""
    node = graph.nodes[id]
    named = (graph.producers.get(name, [name])[0] for name in node.spec.input_artifacts)
    if source in node.reads.keys("steps") or source in named or any(use.step == source for use in node.uses):
        return True
    if not any(edge.kind == "data" and not edge.optional for edge in node.edges.get(source, ())):
        return False
    return node.spec.join == "all" or all(other in dropped for other in node.sources("data"))


def rewired(graph: Graph, dropped: Collection[str]) -> dict[str, Rewired]:
    passed: dict[str, _Passed] = {}
    found = {}
    for id in graph.order:
        node = graph.nodes[id]
        if id in dropped:
            passed[id] = _passed_on(node, passed)
        elif any(source in dropped for source in node.edges):
            found[id] = _without(node, passed)
    return found


def _passed_on(node: Node, passed: dict[str, _Passed]) -> _Passed:
    spec, sources = node.spec, dict[str, Dependency]()
    had_safeguard = bool(spec.checkpoint or spec.approvals or spec.preconditions or node.is_conditional)
    for source, edges in node.edges.items():
        earlier = passed.get(source) or _Passed({source: Dependency(step=source, kind="control")}, False)
        for edge in edges:
            _inherit(sources, edge, earlier)
            had_safeguard |= earlier.had_safeguard and edge.kind != "resource"
    return _Passed(sources, had_safeguard)


def _without(node: Node, passed: dict[str, _Passed]) -> Rewired:
    kept = [each for each in node.spec.depends_on if each.step not in passed]
    join = node.spec.join if any(source not in passed for source in node.sources(*_JOINED)) else "all"
    inherited: dict[str, Dependency] = {}
    is_weakened = False
    for edge in (each for each in node.dependencies if each.step in passed):
        earlier = passed[str(edge.step)]
        if edge.kind == "approval" or edge.resource:
            kept.append(edge.model_copy(update={"step": None, "optional": False}))
        if edge.kind != "resource":
            is_weakened |= earlier.had_safeguard or edge.kind == "approval" or edge.when is not None
        # Where one success is enough, a further source would be one more way to start. So it may only be waited for.
        if join == "all":
            _inherit(inherited, edge, earlier)
        elif join == "settled" or edge.kind not in _JOINED:
            _inherit(inherited, Dependency(step=edge.step, kind="resource"), earlier)
    awaited = {each.step for each in node.dependencies if each.kind in _JOINED and not each.optional and join == "all"}
    return Rewired([*kept, *(each for id, each in inherited.items() if id not in awaited)], join, is_weakened)


def _inherit(found: dict[str, Dependency], edge: Dependency, earlier: _Passed) -> None:
    """A path is as lax as its laxest edge, and of two paths to one step the stricter counts."""
    for source, further in earlier.sources.items():
        if "resource" in (edge.kind, further.kind):
            path = Dependency(step=source, kind="resource")
        else:
            path = Dependency(step=source, kind="control", optional=edge.optional or further.optional)
        found[source] = min(path, found.get(source, path), key=lambda each: (each.kind == "resource", each.optional))
