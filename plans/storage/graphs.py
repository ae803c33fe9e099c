"""The parsed graph of each version, kept for a while because versions never change.

Few long graphs fit in memory, so each also has an `Excerpt`, with which its run can go on taking calls.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import UUID

from cachetools import TTLCache

from plans.core.plan.document import Document
from plans.core.plan.graph import Excerpt, Graph
from plans.core.plan.patch import Operation, apply
from plans.models import Version

LONG = 50  # steps. A shorter graph is quick to read again.

# Sized in steps. The time limit also ends the stay of a plan that another process has purged.
_graphs: TTLCache[UUID, Graph] = TTLCache(20_000, ttl=600, getsizeof=lambda graph: min(len(graph.nodes) + 20, 10_000))
_excerpts: TTLCache[UUID, Excerpt] = TTLCache(1000, ttl=600)
_lock = threading.Lock()

_LINK = ("pk", "number", "base", "patch")
_Link = tuple[UUID, int, int | None, list[Any] | None]


class _Recipe(NamedTuple):
    start: UUID  # the version that the operations apply to
    cached: Graph | None  # its graph
    operations: list[Operation]


def graph_of(version_id: UUID) -> Graph:
    graph = _whole(version_id)
    if graph is None:
        remember(version_id, graph := _read(version_id, _whole))
    return graph


def with_graphs_cached(versions: Sequence[Version]) -> Iterator[Version]:
    """Yields each version once its graph is cached. They are of different plans, and two queries serve them all."""
    graphs = {version.pk: _whole(version.pk) for version in versions}
    missing = {version.serializable_value("plan"): version for version in versions if graphs[version.pk] is None}
    rows = Version.objects.filter(plan__in=missing).order_by("plan__pk", "-number").values_list("plan", *_LINK)
    recipes = {
        missing[plan].pk: _recipe((row[1:] for row in links), missing[plan].number)
        for plan, links in groupby(rows, itemgetter(0))
    }
    starts = Version.objects.filter(pk__in=[recipe.start for recipe in recipes.values()])
    documents = dict(starts.values_list("pk", "document"))
    for version in versions:
        if (graph := graphs[version.pk]) is None:
            start, _, operations = recipes[version.pk]
            graph = Graph(apply(Document.parse(documents[start]), operations), version.durations)
        remember(version.pk, graph)
        yield version


def excerpt_of(version_id: UUID, *step_ids: str) -> Graph:
    """For a reader of only the version's heading, its size and these steps. It may well be the whole graph."""
    graph = _whole_or_excerpt(version_id)
    if graph is None:
        remember(version_id, graph := _read(version_id, _whole_or_excerpt))
    return graph if all(id in graph.nodes for id in step_ids) else graph_of(version_id)


def diff_of(version: Version) -> dict[str, Any]:
    """The version's stored diff, with the `kept` that a long plan's addition leaves out."""
    if "kept" in version.diff:
        return dict(version.diff)
    added = set(version.diff["added"])
    return {**version.diff, "kept": [id for id in graph_of(version.pk).nodes if id not in added]}


def remember(version_id: UUID, graph: Graph) -> None:
    excerpt = Excerpt(graph) if graph.size > LONG else None
    with _lock:
        if excerpt:
            _excerpts[version_id] = excerpt
        if not isinstance(graph, Excerpt):
            _graphs[version_id] = graph


def forget(version_id: UUID) -> None:
    with _lock:
        _graphs.pop(version_id, None)
        _excerpts.pop(version_id, None)


def forget_all() -> None:
    with _lock:
        _graphs.clear()
        _excerpts.clear()


def _whole(version_id: UUID) -> Graph | None:
    with _lock:
        return _graphs.get(version_id)


def _whole_or_excerpt(version_id: UUID) -> Graph | None:
    with _lock:
        return _graphs.get(version_id) or _excerpts.get(version_id)


def _read(version_id: UUID, cached: Callable[[UUID], Graph | None]) -> Graph:
    plan_pk, number, durations = Version.objects.values_list("plan__pk", "number", "durations").get(pk=version_id)
    start, earlier, operations = _recipe(_links(plan_pk, number), number, cached)
    if earlier is None:
        return Graph(apply(Document.parse(Version.objects.get(pk=start).document), operations), durations)
    forget(start)  # each call of a run would otherwise leave a graph of the whole run here
    added = [operation.step for operation in operations if operation.op == "insert" and operation.step]
    only_adds = len(added) == len(operations) and durations == earlier.durations
    if isinstance(earlier, Excerpt):
        if not (only_adds and all(map(earlier.can_take, added))):
            return _read(version_id, _whole)
        for spec in added:
            earlier = earlier.with_step(spec)
        return earlier
    if only_adds and len(added) == 1:
        return earlier.with_step(added[0])
    return Graph(apply(earlier.document, operations), durations, earlier)


def _recipe(
    newest_first: Iterable[_Link], number: int | None, cached: Callable[[UUID], Graph | None] = lambda _: None
) -> _Recipe:
    """A version that is stored as a patch is built on the nearest one before it that is cached or stored whole."""
    patches: list[list[Any]] = []
    for pk, own, base, patch in newest_first:
        if own != number:
            continue
        if (graph := cached(pk)) or patch is None:
            return _Recipe(pk, graph, [Operation.parse(operation) for each in reversed(patches) for operation in each])
        patches.append(patch)
        number = base
    raise Version.DoesNotExist(f"There is no version {number}.")


def _links(plan_pk: int, number: int) -> Iterator[_Link]:
    """This version and those before it. Few are read at first, since the nearest is usually cached."""
    versions, size = Version.objects.filter(plan=plan_pk).order_by("-number").values_list(*_LINK), 4
    while links := list(versions.filter(number__lte=number)[:size]):
        yield from links
        number, size = links[-1][1] - 1, size * 8
