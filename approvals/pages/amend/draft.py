"""One reviewer's draft, with the plan as it would be."""

from contextlib import suppress
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.http import QueryDict
from django.utils import timezone
from django.utils.functional import cached_property

from accounts.http import Request
from approvals.pages.gate.edit_form import ArgumentsForm
from approvals.pages.plan.graph_search import GraphSearch
from approvals.pages.plan.links import address, step_links
from approvals.pages.plan.review import Review
from approvals.pages.plan.stops import Stop, Stops
from ledger.canonical import digest
from plans.core.analysis.step_summary import step_in_words
from plans.core.base.problems import InvalidDocument, Problem, errors
from plans.core.evaluation import binding
from plans.core.evaluation.amendment import Amended, Changes, amended, steps_in, why_fixed
from plans.core.plan import dropping, patch
from plans.core.plan.document import StepSpec
from plans.core.plan.graph import Graph
from plans.drawing.picture import Picture
from plans.errors import Refusal
from plans.models import Plan, Version
from plans.queries.amendments import Undone, undone_by
from plans.queries.draft_status import DraftStatus
from plans.queries.evaluation_input import PlanReader
from plans.queries.status import PlanStatus
from plans.runtime.actions.amend_plan import draft_of, fixed_steps, preview_amendment

PER_PAGE = 100
_NOTHING = Amended([], Changes(dropped=[], values=[], stops=[], weakened=[]))


class Row(NamedTuple):
    """A step of the version that is being amended."""

    spec: StepSpec
    words: str
    link: str
    state: str
    args: dict[str, Any]
    stop: Stop | None
    is_fixed: bool
    is_dropped: bool
    needs: str | None  # the dropped step that takes it along
    is_stopped: bool  # by the draft
    is_needed: bool  # so dropping it would take others along


class DraftPage:
    def __init__(self, request: Request, plan: Plan, base: Version) -> None:
        self.request, self.plan, self.base = request, plan, base
        self.before = PlanStatus(plan, base.number, outputs=False)
        self.policy, self.review = self.before.policy, Review(self.before, request.user)
        self.draft, self.begun_on = draft_of(plan, request.user)
        self.fixed = fixed_steps(plan, base)
        self.url = address(plan, "amend", on=base.number)
        self._link = step_links(self.url)
        self.graph, self.status, self.changes = self.before.graph, self.before, _NOTHING.changes
        self.problems: list[Problem] = []
        try:
            self._work_out(PlanReader(plan, self.policy, timezone.now()))
        except InvalidDocument as error:
            self.problems = error.problems
        except Refusal as refusal:
            self.problems = [Problem(refusal.code, refusal.message)]
        self.errors = errors(self.problems)
        self.stops = None if self.errors else Stops(self.status, self.url)
        self._dropped = {each["step"]: each["needs"] for each in self.changes["dropped"]}

    def _work_out(self, reader: PlanReader) -> None:
        changed = amended(self.policy, self.graph, self.draft, reader.vault)
        if not changed.patch:
            return
        self.changes = changed.changes
        try:
            candidate = preview_amendment(reader, self.base, changed)
        except (InvalidDocument, Refusal):  # the graph is still drawn as it would be
            with suppress(InvalidDocument):
                operations = [patch.Operation.parse(each) for each in changed.patch]
                self.graph = Graph(patch.apply(self.graph.document, operations), self.graph.durations, self.graph)
            raise
        self.graph, self.problems = candidate.graph, candidate.warnings
        self.status = DraftStatus(self.plan, candidate.graph, candidate.diff)

    def link(self, id: str) -> str:
        return f"{self._link(id)}#step"

    @property
    def can_apply(self) -> bool:
        return self.status.is_draft and not self.review.obstacle

    @property
    def may_approve(self) -> bool:
        return self.policy.self_approval == "allow" or not self.changes["weakened"]

    @property
    def shown(self) -> str:
        """What the form that applies the draft is bound to."""
        return digest([self.base.number, self.before.policy_number, self.graph.document.as_json()])

    @property
    def count(self) -> int:
        return len(self.draft.drop) + len(self.draft.stop_at) + len(self.values)

    @cached_property
    def values(self) -> list[dict[str, Any]]:
        """From the draft itself, so that one which no longer fits the plan can still be undone."""
        known = {(each["step"], each["name"]): each for each in self.changes["values"]}
        return [
            {"step": id, "name": name, "after": value, **known.get((id, name), {})}
            for id, args in self.draft.step_args.items()
            for name, value in args.items()
            if id not in self._dropped
        ]

    @cached_property
    def undone(self) -> list[Undone]:
        return undone_by(self.plan, self.policy, self.graph) if self.status.is_draft else []

    @property
    def restarted(self) -> list[str]:
        """The steps whose approvals would be void."""
        approved = self.plan.steps.current().filter(gate__decisions__decision="approve", attempts=0)
        kept = set(self.status.version.diff["kept"]) if self.status.is_draft else None
        return [] if kept is None else sorted(set(approved.values_list("step_id", flat=True)) - kept)

    @cached_property
    def finder(self) -> GraphSearch:
        notes = dict.fromkeys(steps_in(self.changes), "amended")
        marks = self.stops.marks if self.stops else None
        picture = Picture.of(self.graph, self.status.states, self.link, self.policy, notes, marks)
        return GraphSearch(self.request, picture, {})

    @cached_property
    def chosen(self) -> Row | None:
        id = self.request.POST.get("step") or self.finder.chosen
        return self._row(id) if id in self.before.graph.nodes else None

    @cached_property
    def followers(self) -> list[str]:
        """The further steps that would go with the chosen one."""
        assert self.chosen
        id, graph = self.chosen.spec.id, self.before.graph
        going = dropping.with_followers(graph, [*self._dropped, id])
        return [each for each in going if each != id and each not in self._dropped]

    def values_form(self, id: str, data: QueryDict | None = None) -> ArgumentsForm:
        node = self.before.graph.nodes[id]
        tool = self.policy.tool(node.spec.tool)
        return ArgumentsForm(self._args(id), tool, data, lambda name: not why_fixed(tool, node, name))

    @cached_property
    def paged(self) -> "Page[str]":
        ids = list(self.before.graph.nodes)
        if self.stops and (wanted := self.request.GET.get("stops")):
            ids = list(self.stops.unasked_ids if wanted == "unasked" else self.stops.by_step)
        return Paginator(ids, PER_PAGE).get_page(self.request.GET.get("page"))

    @property
    def list_url(self) -> str:
        return address(self.plan, "amend", on=self.base.number, stops=self.request.GET.get("stops"))

    @property
    def rows(self) -> list[Row]:
        return [self._row(id) for id in self.paged]

    def _row(self, id: str) -> Row:
        graph = self.before.graph
        readers = (each for each in self._readers[id] if each not in self._dropped)
        return Row(
            graph.specs[id],
            step_in_words(self.policy, self.graph if id in self.graph.nodes else graph, id, or_values=False),
            self.link(id),
            self.before.steps[id].state,
            self._args(id),
            self.stops.by_step.get(id) if self.stops else None,
            is_fixed=id in self.fixed,
            is_dropped=id in self._dropped,
            needs=self._dropped.get(id),
            is_stopped=id in self.draft.stop_at,
            is_needed=any(dropping.needs(graph, each, id, self._dropped.keys() | {id}) for each in readers),
        )

    def _args(self, id: str) -> dict[str, Any]:
        graph = self.before.graph
        spec = graph.specs[id]
        return binding.literal_args(graph, spec, "args", self.policy.tool(spec.tool)) | self.draft.step_args.get(id, {})

    @cached_property
    def _readers(self) -> dict[str, list[str]]:
        return dropping.readers_of(self.before.graph)
