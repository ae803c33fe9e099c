"""The parsed graph of each version, kept for a while because versions never change."""

import threading
from uuid import UUID

from cachetools import TTLCache

from plans.core.document import Document
from plans.core.graph import Graph
from plans.models import Version

# Sized in steps. The time limit also ends the stay of a plan that another process has purged.
_graphs: TTLCache[UUID, Graph] = TTLCache(20_000, ttl=600, getsizeof=lambda graph: min(len(graph.nodes) + 20, 10_000))
_lock = threading.Lock()


def graph_of(version_id: UUID) -> Graph:
    with _lock:
        graph = _graphs.get(version_id)
    if graph is None:
        document, durations = Version.objects.values_list("document", "durations").get(pk=version_id)
        graph = Graph(Document.parse(document), durations)
        remember(version_id, graph)
    return graph


def remember(version_id: UUID, graph: Graph) -> None:
    with _lock:
        _graphs[version_id] = graph


def forget(version_id: UUID) -> None:
    with _lock:
        _graphs.pop(version_id, None)


def forget_all() -> None:
    with _lock:
        _graphs.clear()
