"""What is to be drawn, before it has a place: a box for each step, and a line for each dependency."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

from django.utils.translation import gettext

from plans.core.analysis.step_summary import step_in_words
from plans.core.evaluation import review
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy

NEIGHBOURS = 40
NEEDS_ATTENTION = frozenset({"failed", "partial", "in_doubt", "waiting_approval", "waiting"})


class Mark(NamedTuple):
    """That a step stops for a person."""

    stops: str  # `will` or `may`
    words: str


class Box(NamedTuple):
    title: str
    subtitle: str
    state: str
    href: str
    note: str = ""
    mark: Mark | None = None
    checkpoint: bool = False
    fate: str = ""  # in a diff
    does: str = ""

    @property
    def needs_attention(self) -> bool:
        return self.state in NEEDS_ATTENTION or self.fate not in ("", "kept")


class Line(NamedTuple):
    source: str
    target: str
    kind: str
    label: str = ""
    critical: bool = False
    fate: str = ""


@dataclass(frozen=True)
class Picture:
    boxes: dict[str, Box]
    lines: list[Line]
    sideways: bool = False

    @classmethod
    def of(
        cls,
        graph: Graph,
        states: Mapping[str, str],
        link: Callable[[str], str],
        policy: Policy | None = None,
        notes: Mapping[str, str] | None = None,
        marks: Mapping[str, Mark] | None = None,
    ) -> Self:
        """Without the `marks` of a forecast, only steps that stop whatever their values are marked."""
        boxes = {}
        for id in graph.order:
            spec = graph.specs[id]
            is_gated = marks is None and (review.is_gated(policy, spec) if policy else spec.approvals)
            boxes[id] = Box(
                id,
                gettext("by {delegate}").format(delegate=spec.delegate) if spec.delegate else spec.tool or "",
                states.get(id, "pending"),
                link(id),
                notes.get(id, "") if notes else "",
                Mark("will", gettext("Needs approval to run")) if is_gated else (marks or {}).get(id),
                spec.checkpoint is not None,
                does=step_in_words(policy, graph, id),
            )
        return cls(boxes, list(_lines(graph)))

    def with_sources(self, links: Collection[tuple[str, str]]) -> Self:
        """Join each call to those in whose results its values also appear, unless it depends on them anyway."""
        declared = {(line.source, line.target) for line in self.lines}
        found = [
            Line(*link, "source") for link in links if link not in declared and all(id in self.boxes for id in link)
        ]
        return replace(self, lines=[*self.lines, *found])

    @property
    def focus(self) -> str | None:
        """The step to open on."""
        running = (id for id, box in self.boxes.items() if box.state in ("running", "ready"))
        return self.next_needing_attention() or next(running, None) or next(iter(self.boxes), None)

    def next_needing_attention(self, after: str | None = None) -> str | None:
        return next((id for id in self._round_from(after) if self.boxes[id].needs_attention), None)

    def next_risky(self, after: str | None = None) -> str | None:
        return next((id for id in self._round_from(after) if self.boxes[id].mark), None)

    def find(self, words: str, after: str | None = None) -> str | None:
        """The step of that id, or else the next whose id, tool or summary holds the words."""
        if words in self.boxes:
            return words
        wanted = words.casefold()
        return next(
            (
                id
                for id in self._round_from(after)
                if wanted in f"{id} {self.boxes[id].subtitle} {self.boxes[id].does}".casefold()
            ),
            None,
        )

    def around(self, centre: str) -> Self:
        """A step with what it needs and what needs it, as far out as stays readable."""
        before, after = defaultdict(list), defaultdict(list)
        for line in self.lines:
            before[line.target].append(line.source)
            after[line.source].append(line.target)
        near = {centre}
        for links in (before, after):
            ring = sorted(dict.fromkeys(links[centre]), key=lambda id: not self.boxes[id].needs_attention)
            side = set(ring[: NEIGHBOURS // 2])
            further = {id for step in side for id in links[step]}
            near |= side | (further if len(side | further) <= NEIGHBOURS // 4 else set())
        return replace(self.only(near), sideways=True)

    def where_needed(self) -> Self:
        """The first steps that need attention, each with a few of its neighbours."""
        needy = [id for id, box in self.boxes.items() if box.needs_attention][: NEIGHBOURS // 4]
        if len(needy) < 2:
            return self.around(self.focus) if self.focus else self
        beside: dict[str, list[str]] = {id: [] for id in needy}
        for line in self.lines:
            for id, other in ((line.source, line.target), (line.target, line.source)):
                if id in beside:
                    beside[id].append(other)
        return replace(self.only({*needy, *(id for ids in beside.values() for id in ids[:3])}), sideways=True)

    def only(self, ids: Collection[str]) -> Self:
        lines = [line for line in self.lines if line.source in ids and line.target in ids]
        return replace(self, boxes={id: box for id, box in self.boxes.items() if id in ids}, lines=lines)

    def _round_from(self, after: str | None) -> list[str]:
        ids = list(self.boxes)
        start = ids.index(after) + 1 if after and after in self.boxes else 0
        return ids[start:] + ids[:start]


def _lines(graph: Graph) -> Iterator[Line]:
    critical = set(pairwise(graph.critical_path.steps))
    for id in graph.order:
        for source, dependencies in graph.nodes[id].edges.items():
            labels = {
                d.kind: gettext("if {when}").format(when=d.when) if d.when else d.group or d.resource or ""
                for d in dependencies
            }
            for kind, label in labels.items():
                yield Line(source, id, kind, label, (source, id) in critical)
