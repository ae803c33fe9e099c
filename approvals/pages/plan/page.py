"""One person's view of one version of a plan."""

from collections.abc import Callable
from typing import Any

from django.template.loader import render_to_string
from django.utils.functional import cached_property

from accounts.http import Request
from approvals.pages.allowance.use import Use, uses_in
from approvals.pages.plan import nodes, tabs
from approvals.pages.plan.graph_search import GraphSearch
from approvals.pages.plan.links import address, step_links, version_number
from approvals.pages.plan.plan_tree import PlanTree
from approvals.pages.plan.related import MOST_LINKED
from approvals.pages.plan.review import Review
from approvals.pages.plan.stops import Stops
from approvals.pages.viewer import viewer_of
from approvals.queries import ledger_details, runs
from approvals.queries.progress_bars import ProgressBar
from plans.drawing.picture import Mark, Picture
from plans.models import Constraint, Gate, Plan, Trigger, Version
from plans.queries import progress, revisions
from plans.queries.authority import why_cannot_withdraw
from plans.queries.comments import Remark, remarks
from plans.queries.constraints import why_cannot_lift_constraint
from plans.queries.progress import DONE
from plans.queries.sources import source_links
from plans.queries.status import PlanStatus

VERSIONS_LISTED = 20


class PlanPage:
    def __init__(self, request: Request, plan: Plan) -> None:
        self.request, self.plan, self.user = request, plan, request.user
        number, tab = version_number(request, "version"), request.GET.get("tab", "")
        self.approved_plan = revisions.approved_plan(plan, viewer_of(request).policy) if plan.is_run else None
        if (
            tab not in tabs.CONTEXTS
            or (tab == "calls" and not plan.is_run)
            or (tab == "work" and not self.approved_plan)
        ):
            of_run = "work" if self.approved_plan else "calls"
            tab = of_run if number is None and plan.is_run else "graph"
        self.tab, self.follows_run = tab, tab in ("calls", "work")
        self.status = PlanStatus(plan, None if self.follows_run else number, outputs=False)
        self.version = self.status.version
        self.review = Review(self.status, request.user)
        self.stops = Stops(self.status)
        self.family = PlanTree(plan, request.user)
        self.may_comment = request.user.is_reviewer and plan.is_steered_by(request.user, self.status.policy)
        self.may_steer = self.may_comment and not plan.has_ended

    def address(self, name: str = "plan", /, **changes: object) -> str:
        """Every link names the version on show, so that a newer one never takes its place unasked.

        The list of calls is of no one version, and follows the run.
        """
        query = {name: self.request.GET.get(name) for name in ("view", "q", "state", "stops", "of", "page")}
        tab = None if self.tab == "graph" else self.tab
        number = None if self.follows_run else self.version.number
        return address(self.plan, name, **{"version": number, "tab": tab, **query, **changes})

    @cached_property
    def url(self) -> str:
        return self.address()

    @cached_property
    def link(self) -> Callable[[str], str]:
        return step_links(self.url)

    @cached_property
    def notes(self) -> dict[str, str]:
        return nodes.notes(self.status, self.stops, self.family)

    @cached_property
    def finder(self) -> GraphSearch:
        status = self.status
        picture = Picture.of(status.graph, status.states, self.link, status.policy, self.notes, self.stops.marks)
        picture = picture.with_sources(source_links(self.plan)) if self.plan.is_run else picture
        return GraphSearch(self.request, picture, {"version": self.version.number})

    @cached_property
    def tally(self) -> runs.Tally:
        return runs.tallies([self.plan.pk]).get(self.plan.pk, runs.Tally())

    @property
    def cancellation(self) -> ledger_details.Cancellation | None:
        return ledger_details.cancellation(self.plan)

    @property
    def at_risk(self) -> bool:
        """Asked only where there is a limit, since it reads every step."""
        has_limit = self.plan.budget is not None or progress.deadline(self.plan) is not None
        return has_limit and self.status.at_risk

    @cached_property
    def steps(self) -> ProgressBar:
        states = self.status.states.values()
        return ProgressBar(sum(state in DONE for state in states), len(states))

    @cached_property
    def budget(self) -> ProgressBar:
        if self.version.state == Version.State.IN_REVIEW:
            limit = self.family.lineage.budget_for(self.status.policy, self.status.graph.document)
            return ProgressBar(self.version.committed, limit, self.version.planned)
        return ProgressBar(self.plan.spent, self.plan.budget, self.plan.reserved)

    @cached_property
    def versions(self) -> list[Version]:
        return list(runs.milestones(self.plan, self.version.number)[:VERSIONS_LISTED])

    @property
    def proposal(self) -> Version | None:
        """A version in review, other than the one on show."""
        return self.versions[0] if self.plan.proposal_id not in (None, self.version.pk) else None

    @property
    def is_open(self) -> bool:
        return not self.plan.has_ended and progress.is_open(self.plan)

    @cached_property
    def gates(self) -> list[Gate]:
        """The open ones, also of the plans below, but for its own review, which has its own place."""
        gates = self.plan.gates.open().exclude(kind=Gate.Kind.REVIEW)
        return [*gates.only("plan", "kind", "summary", "risk").order_by("pk"), *self.family.gates_below]

    @cached_property
    def allowances(self) -> list[Use]:
        return uses_in(self.plan, self.user, self.status.policy)

    @cached_property
    def triggers(self) -> list[tuple[Trigger, list[str]]]:
        """The open ones, each with its scope."""
        triggers = [] if self.plan.has_ended else self.status.triggers
        return [(trigger, self.stops.first(self.status.scope(trigger), MOST_LINKED)) for trigger in triggers]

    @cached_property
    def withdrawable(self) -> list[Trigger]:
        triggers = (trigger for trigger, _ in self.triggers)
        return [each for each in triggers if not why_cannot_withdraw(self.user, each, self.plan, self.status.policy)]

    @cached_property
    def added_constraints(self) -> list[tuple[Constraint, str | None]]:
        """Each with why this person may not lift it."""
        added = self.plan.constraints.select_related("author", "lifted_by").order_by("pk")
        return [(each, why_cannot_lift_constraint(self.user, each, self.plan, self.status.policy)) for each in added]

    @cached_property
    def paint(self) -> dict[str, tuple[str, str, Mark | None]]:
        """What a live update may change in each node: its state, its note and its mark."""
        states = self.status.states if self.tab == "graph" else {}
        return {id: (state, self.notes[id], self.stops.marks.get(id)) for id, state in states.items()}

    def live_address(self, **query: object) -> str:
        return self.address("plan-live", **query)

    @cached_property
    def remarks(self) -> list[Remark]:
        return remarks(self.plan)

    def render(self, template: str, **context: Any) -> str:
        """With no context processors: the CSRF token is masked anew each time, which would look like a change."""
        own = {"page": self, "plan": self.plan, "version": self.version, "request": self.request}
        return render_to_string(template, own | context)

    @cached_property
    def regions(self) -> dict[str, str]:
        """The parts that a live update may replace, by the id of their element. None holds a text field."""
        found = {"heading": self.render("approvals/plan/heading.html")}
        if self.tab != "graph":
            context = tabs.CONTEXTS[self.tab](self.status, self.request.GET)
            found["listing"] = self.render(f"approvals/plan/tabs/{self.tab}.html", **context)
        return found
