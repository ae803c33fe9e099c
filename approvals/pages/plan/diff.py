"""Two versions side by side, as a reviewer needs them."""

from collections import defaultdict
from typing import Any, NamedTuple
from urllib.parse import quote

from django.core.paginator import Page, Paginator
from django.template.loader import render_to_string
from django.utils.functional import cached_property
from django.utils.translation import gettext

from accounts.http import Request
from approvals.pages.plan import summary
from approvals.pages.plan.graph_search import GraphSearch
from approvals.pages.plan.links import address, step_links, version_number
from approvals.pages.plan.review import Review
from approvals.pages.plan.step import ON_FAILURE
from approvals.pages.plan.stops import Stop, Stops
from approvals.queries.progress_bars import ProgressBar
from approvals.queries.runs import milestones
from plans import wording
from plans.core.base import formatting
from plans.core.plan import joins
from plans.core.plan.diff import FATES, FieldChange
from plans.core.plan.document import Dependency
from plans.drawing.merged import folded, merged
from plans.drawing.picture import Mark, Picture
from plans.models import Gate, Plan, Version
from plans.queries.comments import Remark, remarks
from plans.queries.comparison import Comparison
from plans.queries.status import PlanStatus, StepStatus
from plans.wording import Words

PER_PAGE = 100
MOST_NAMED = 6  # as in names.html
_WORDED = {"id", "tool", "args", "objective", "depends_on", "on_failure", "alternative", "compensate"}


class Entry(NamedTuple):
    """A step in the list of changes."""

    step: StepStatus
    fate: str
    link: str
    risk: str
    cost: str
    after: list[str]
    fields: list[FieldChange]
    rewiring: list[tuple[str, str]]  # the dependencies that are `removed` or `added`, in words
    remarks: list[Remark]
    stop: Stop | None

    @property
    def conditions(self) -> list[str]:
        """The dependencies that say more than which step comes first."""
        return [words for each in self.step.spec.depends_on if (words := _in_words(each)) != each.step]

    @property
    def on_failure(self) -> Words:
        return ON_FAILURE[self.step.spec.on_failure]

    @property
    def other_terms(self) -> dict[str, Any]:
        """Every field that has no place of its own, so that nothing in an added step is hidden."""
        return {name: value for name, value in self.step.spec.as_json().items() if name not in _WORDED}


class DiffPage:
    def __init__(self, request: Request, plan: Plan) -> None:
        self.request, self.plan = request, plan
        asked, usual = version_number(request, "from"), Comparison(plan, None, version_number(request, "to"))
        self.sent_back = self._sent_back(usual.new.version)
        amended = usual.new.version.base if usual.new.version.amendment and not plan.version else None
        number = (self.sent_back or amended) if asked is None else asked
        is_usual = number in (None, usual.old.version.number)
        self.comparison = usual if is_usual else Comparison(plan, number, usual.new.version.number)
        self.old, self.new = self.comparison.old.version, self.comparison.new.version
        self.diff = self.comparison.diff
        self.fates = self.diff.fates()
        self.review = Review(self.comparison.new, request.user)
        self.stops = Stops(self.comparison.new)
        # Results, approvals and money are lost or kept against the version that ran, whichever is being read.
        replaces_another = usual.old.version.published_at and (self.review.gate or not self.old.published_at)
        self.impact = usual if replaces_another else self.comparison
        self.headline, self.consequences = summary.headline(self.comparison), summary.consequences(self.impact)
        self.counts = [(fate, len(getattr(self.diff, fate))) for fate in FATES]
        self.budget = ProgressBar(self.new.committed, self.comparison.after.budget, self.new.planned)
        self._pair: dict[str, object] = {"from": self.old.number, "to": self.new.number}
        self.url = address(plan, "diff", **self._pair)
        self._links = {each: step_links(address(plan, version=each.number)) for each in (self.old, self.new)}

    @cached_property
    def versions(self) -> list[Version]:
        return list(milestones(self.plan, self.old.number, self.new.number))

    @property
    def is_against_another(self) -> bool:
        """Whether approving would replace some version other than the one that is compared here."""
        return bool(self.review.gate and self.plan.version and self.plan.version != self.old.number)

    @property
    def newer(self) -> Version | None:
        """A later version that waits for review."""
        proposal = self.plan.proposal
        return proposal if proposal and proposal.number > self.new.number else None

    def live_address(self, **query: object) -> str:
        return address(self.plan, "diff-live", **self._pair, page=self.request.GET.get("page"), **query)

    @cached_property
    def regions(self) -> dict[str, str]:
        """The parts that a live update may replace, by the id of their element. None holds a text field."""
        context = {"page": self, "plan": self.plan, "version": self.new, "user": self.request.user}
        return {
            id: render_to_string(f"approvals/plan/diff/{id}.html", context) for id in ("heading", "changes", "costs")
        }

    @cached_property
    def paint(self) -> dict[str, tuple[str, str, Mark | None]]:
        return {id: (box.state, box.note, box.mark) for id, box in self._whole.boxes.items()}

    @cached_property
    def _whole(self) -> Picture:
        listed = {entry.step.id for entry in self.entries}

        def picture(status: PlanStatus, marks: dict[str, Mark]) -> Picture:
            def link(id: str) -> str:
                return f"#step-{quote(id)}" if id in listed else self._links[status.version](id)

            costs = {id: cost for id in status.steps if (cost := _cost(status, id)) != "0"}
            return Picture.of(status.graph, status.states, link, status.policy, costs, marks)

        return merged(picture(self.comparison.old, {}), picture(self.comparison.new, self.stops.marks), self.fates)

    @cached_property
    def finder(self) -> GraphSearch:
        whole = self._whole
        finder = GraphSearch(self.request, whole, self._pair)
        if finder.view is None:
            short = folded(whole, step_links(f"{self.url}&view=whole"))
            finder.picture = short if finder.chosen is None or finder.chosen in short.boxes else whole
        return finder

    @cached_property
    def plan_fields(self) -> list[FieldChange]:
        return [change for change in self.diff.fields if change.step is None]

    @cached_property
    def remarks(self) -> dict[str | None, list[Remark]]:
        """By the step that they were on. They stay beside it whether or not this version touches it."""
        found = defaultdict(list)
        for remark in remarks(self.plan):
            if remark.version <= max(self.old.number, self.new.number):
                found[remark.step_id if remark.step_id in self.fates else None].append(remark)
        return dict(found)

    @property
    def general_remarks(self) -> list[Remark]:
        return self.remarks.get(None, [])

    @cached_property
    def paged(self) -> "Page[str]":
        return Paginator(self.stops.first(self._touched, PER_PAGE), PER_PAGE).get_page(self.request.GET.get("page"))

    @cached_property
    def entries(self) -> list[Entry]:
        return [self._entry(id) for id in self.paged]

    @property
    def unchanged(self) -> str:
        return wording.listed(id for id in self.diff.kept if id not in self._fields)

    @property
    def outcomes(self) -> dict[str, Any]:
        comparison, new = self.impact, self.comparison.new
        startable = [
            id
            for id, node in new.graph.nodes.items()
            if new.states[id] == "pending" and joins.verdict(node, new.states) is joins.Verdict.GO
        ]
        return {
            "results": _kept_and_voided(comparison.results),
            "approvals": _kept_and_voided(comparison.approvals),
            "effects": list(dict.fromkeys(effect.step_id for effect in comparison.effects)),
            "path": comparison.after.critical_path.steps,
            "next": self.stops.first(startable, MOST_NAMED),
        }

    @cached_property
    def _fields(self) -> dict[str | None, list[FieldChange]]:
        found = defaultdict(list)
        for change in self.diff.fields:
            found[change.step].append(change)
        return dict(found)

    @property
    def _touched(self) -> list[str]:
        noted = [id for id in self.diff.kept if id in self._fields or id in self.remarks]
        return [*self.diff.changed, *self.diff.added, *self.diff.removed, *self.diff.invalidated, *noted]

    def _entry(self, id: str) -> Entry:
        status = self.comparison.old if self.fates[id] == "removed" else self.comparison.new
        step = status.steps[id]
        return Entry(
            step,
            self.fates[id],
            self._links[status.version](id),
            status.policy.tool(step.spec.tool).risk,
            _cost(status, id),
            list(status.graph.nodes[id].edges),
            self._fields.get(id, []),
            self._rewiring(id) if self.fates[id] == "changed" else [],
            self.remarks.get(id, []),
            self.stops.by_step.get(id),
        )

    def _sent_back(self, new: Version) -> int | None:
        """The version that this person last sent back, since the one that `new` would replace."""
        if new.state != Version.State.IN_REVIEW:
            return None
        theirs = self.plan.gates.filter(
            kind=Gate.Kind.REVIEW,
            state=Gate.State.REJECTED,
            version__gt=self.plan.version or 0,
            decisions__person=self.request.user,
        )
        return theirs.order_by("version").values_list("version", flat=True).last()

    def _rewiring(self, id: str) -> list[tuple[str, str]]:
        sides = self.comparison.old, self.comparison.new
        before, after = (dict.fromkeys(map(_in_words, side.graph.nodes[id].dependencies)) for side in sides)
        lost = [("removed", words) for words in before if words not in after]
        return lost + [("added", words) for words in after if words not in before]


def _in_words(dependency: Dependency) -> str:
    terms = dependency.model_dump(mode="json", exclude_defaults=True)
    if isinstance(terms, str):
        return terms
    return ", ".join(str(value) if name in ("step", "kind") else f"{name}: {value}" for name, value in terms.items())


def _cost(status: PlanStatus, id: str) -> str:
    spec = status.graph.specs[id]
    return formatting.number(status.policy.reservation(spec.tool, spec))


def _kept_and_voided(split: dict[str, list[str]]) -> str:
    kept, voided = split["kept"], split["voided"]
    if not (kept or voided):
        return gettext("None yet")
    if voided:
        return (
            gettext("{count:,} kept, {voided:,} voided:").format(count=len(kept), voided=len(voided))
            if kept
            else gettext("None kept, {count:,} voided:").format(count=len(voided))
        )
    return gettext("{count:,} kept, none voided").format(count=len(kept))
