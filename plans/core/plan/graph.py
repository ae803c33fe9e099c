"""A document's steps as a graph, with the dependencies that references and rules imply."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from plans.core.base import references
from plans.core.base.problems import Path
from plans.core.base.references import Reference
from plans.core.cel import expressions
from plans.core.cel.expressions import Reads
from plans.core.plan.document import ROOTS, Dependency, Document, StepSpec
from plans.core.plan.rules import reads_of


class Use(NamedTuple):
    """One reference in a step's `args`, `alternative` or `compensate`."""

    field: str
    at: Path
    reference: Reference
    whole: bool
    step: str | None
    path: Path


@dataclass(frozen=True)
class Node:
    spec: StepSpec
    uses: list[Use]
    reads: Reads
    dependencies: list[Dependency]
    edges: dict[str, list[Dependency]]

    def sources(self, *kinds: str) -> list[str]:
        return [source for source, edges in self.edges.items() if any(edge.kind in kinds for edge in edges)]

    @property
    def stands_alone(self) -> bool:
        """Whether adding it changes nothing about any other step. So it is with every call of a run."""
        return not (self.edges or self.spec.output or self.spec.delegate or "." in self.spec.id)

    @cached_property
    def is_conditional(self) -> bool:
        return any(dependency.when for dependency in self.dependencies)


class CriticalPath(NamedTuple):
    steps: list[str]
    seconds: float


class Graph:
    """Built from any well-shaped document, so edges may dangle or loop until validation has passed it."""

    def __init__(
        self, document: Document, durations: Mapping[str, float] | None = None, earlier: "Graph | None" = None
    ) -> None:
        self.document = document
        self.durations = dict(durations or {})
        self.specs = {spec.id: spec for spec in document.steps}
        # A dotted id can change what another step's reference means.
        reusable = earlier and not any("." in id for id in self.specs.keys() ^ earlier.specs)
        known: dict[str, Node] = earlier.nodes if earlier and reusable else {}
        self.nodes: dict[str, Node] = {
            id: node if (node := known.get(id)) and node.spec is spec and not spec.input_artifacts else self._node(spec)
            for id, spec in self.specs.items()
        }
        self.dependents: dict[str, list[str]] = {id: [] for id in self.nodes}
        for id, node in self.nodes.items():
            for source in node.edges:
                if source in self.dependents:
                    self.dependents[source].append(id)

    @property
    def size(self) -> int:
        return len(self.nodes)

    def with_step(self, spec: StepSpec) -> "Graph":
        """This graph and one more step. For a step that stands alone, nothing about the others is worked out again."""
        document = self.document.model_copy(update={"steps": [*self.document.steps, spec]})
        node = self._node(spec)
        if not node.stands_alone:
            return Graph(document, self.durations, self)
        remaining, graph = self.remaining, copy.copy(self)
        graph.document, graph.specs, graph.nodes = document, self.specs | {spec.id: spec}, self.nodes | {spec.id: node}
        graph.dependents = self.dependents | {spec.id: []}
        graph.remaining = remaining | {spec.id: (graph.estimate(spec.id), 1)}
        for name in ("order", "levels", "heights", "depth", "critical_path"):
            vars(graph).pop(name, None)
        return graph

    @cached_property
    def producers(self) -> dict[str, list[str]]:
        """The steps that give each artifact name."""
        found = defaultdict(list)
        for spec in self.specs.values():
            if spec.output:
                found[spec.output].append(spec.id)
        return dict(found)

    @cached_property
    def order(self) -> list[str]:
        """Every step after its dependencies. Steps on or behind a loop are left out."""
        unmet = {id: sum(source in self.nodes for source in node.edges) for id, node in self.nodes.items()}
        order = [id for id, count in unmet.items() if not count]
        for id in order:
            for dependent in self.dependents[id]:
                unmet[dependent] -= 1
                if not unmet[dependent]:
                    order.append(dependent)
        return order

    @cached_property
    def remaining(self) -> dict[str, tuple[float, int]]:
        """For each step, the seconds and the steps on the longest chain that starts with it."""
        found: dict[str, tuple[float, int]] = {}
        for id in reversed(self.order):
            seconds, steps = max((found.get(dependent, (0, 0)) for dependent in self.dependents[id]), default=(0, 0))
            found[id] = seconds + self.estimate(id), steps + 1
        return found

    @cached_property
    def levels(self) -> dict[str, int]:
        """For each step, the most steps on a chain that ends with it."""
        levels: dict[str, int] = {}
        for id in self.order:
            levels[id] = 1 + max((levels.get(source, 0) for source in self.nodes[id].edges), default=0)
        return levels

    @cached_property
    def heights(self) -> dict[str, int]:
        """For each step, the most steps on a chain that starts with it."""
        heights: dict[str, int] = {}
        for id in reversed(self.order):
            heights[id] = 1 + max((heights.get(dependent, 0) for dependent in self.dependents[id]), default=0)
        return heights

    @cached_property
    def depth(self) -> int:
        return max(self.levels.values(), default=0)

    @cached_property
    def delegates(self) -> set[str]:
        return {spec.delegate for spec in self.specs.values() if spec.delegate}

    @property
    def result_sources(self) -> set[str]:
        """The steps that the document's `result` reads."""
        found = (reference for _, reference, _ in references.find(self.document.result, ROOTS))
        return {reference.split(self.specs)[0] for reference in found if reference.root == "steps"}

    @cached_property
    def critical_path(self) -> CriticalPath:
        steps, choices = [], self.order
        while choices := [id for id in choices if id in self.remaining]:
            steps.append(max(choices, key=self.remaining.__getitem__))
            choices = self.dependents[steps[-1]]
        return CriticalPath(steps, round(self.remaining[steps[0]][0], 6) if steps else 0)

    def estimate(self, id: str) -> float:
        spec = self.specs[id]
        return self.durations.get(spec.tool or "", 0) if spec.estimate is None else spec.estimate

    def rank(self, id: str) -> float:
        """Higher goes first: the longest remaining path, and among equals the one with more steps."""
        seconds, steps = self.remaining[id]
        return seconds + steps * 1e-7

    def downstream(self, roots: Iterable[str], stop: Callable[[str, str], bool] | None = None) -> set[str]:
        """The roots and all that builds on them. Sharing a resource is not building on a step."""
        found = {id for id in roots if id in self.nodes}
        queue = list(found)
        for source in queue:
            for id in self.dependents[source]:
                builds = any(edge.kind != "resource" for edge in self.nodes[id].edges[source])
                if builds and id not in found and not (stop and stop(source, id)):
                    found.add(id)
                    queue.append(id)
        return found

    def after(self, ids: Iterable[str]) -> Iterator[str]:
        """The steps that follow these, nearest first."""
        seen = set(queue := list(ids))
        for source in queue:
            for id in self.dependents[source]:
                if id not in seen:
                    seen.add(id)
                    queue.append(id)
                    yield id

    def in_order(self, ids: Iterable[str]) -> list[str]:
        """These steps, as the document lists them."""
        wanted = set(ids)
        return [id for id in (self.nodes if len(wanted) > 1 else wanted) if id in wanted and id in self.nodes]

    def _node(self, spec: StepSpec) -> Node:
        uses = list(self._uses(spec))
        reads = reads_of(spec.own_rules)
        for dependency in spec.depends_on:
            if dependency.when:
                reads |= expressions.reads(dependency.when)
        declared = {dependency.step for dependency in spec.depends_on}
        as_data = {dependency.step for dependency in spec.depends_on if dependency.kind == "data"}
        implied = [
            *(use.step for use in uses if use.step is not None and use.field != "compensate"),
            *(self.producers.get(name, [name])[0] for name in spec.input_artifacts),
            *(id for id in reads.keys("steps") if id not in declared),
        ]
        added = [Dependency.model_construct(step=id) for id in dict.fromkeys(implied) if id not in as_data]
        dependencies = [*spec.depends_on, *added]
        edges: dict[str, list[Dependency]] = {}
        for dependency in dependencies:
            if dependency.step is not None:
                edges.setdefault(dependency.step, []).append(dependency)
        return Node(spec, uses, reads, dependencies, edges)

    def _uses(self, spec: StepSpec) -> Iterator[Use]:
        for field in () if spec.literal_args else spec.call_fields:
            for at, reference, whole in references.find(spec.call(field)[1], ROOTS):
                step, path = reference.split(self.specs) if reference.root == "steps" else (None, reference.path)
                yield Use(field, at, reference, whole, step, path)


class Excerpt(Graph):
    """A long graph's heading, its size, and those of its last steps that no other step is linked to.

    That is all that a call needs of its run. What it says of a step that it holds is what the whole graph would say.
    """

    STEPS = 16

    def __init__(self, graph: Graph) -> None:
        last = (graph.nodes[spec.id] for spec in graph.document.steps[-self.STEPS :])
        self.nodes = {node.spec.id: node for node in last if node.stands_alone and not graph.dependents[node.spec.id]}
        self.specs = {id: node.spec for id, node in self.nodes.items()}
        self.dependents = {id: [] for id in self.nodes}
        self.document = graph.document.model_copy(update={"steps": list(self.specs.values())})
        self.durations, self.delegates, self._left_out = graph.durations, graph.delegates, graph.size - len(self.nodes)

    @property
    def size(self) -> int:
        return len(self.nodes) + self._left_out

    def can_take(self, spec: StepSpec) -> bool:
        return self._node(spec).stands_alone

    def with_step(self, spec: StepSpec) -> Graph:
        assert self.can_take(spec)
        return super().with_step(spec)
