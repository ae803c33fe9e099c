"""One person's view of one version of a plan."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.template.loader import render_to_string

from accounts.http import Request
from approvals.comments import Remark, remarks
from approvals.pages.plan import nodes, tabs
from approvals.pages.plan.addresses import address, step_links, version_number
from approvals.pages.plan.finder import Finder
from approvals.pages.plan.gauges import DONE, Gauge
from approvals.pages.plan.review import Review
from plans import progress
from plans.drawing.picture import Picture
from plans.models import Gate, Plan, Trigger, Version
from plans.status import PlanStatus

VERSIONS_LISTED = 20


class PlanPage:
    def __init__(self, request: Request, plan: Plan) -> None:
        self.request, self.plan, self.user = request, plan, request.user
        self.status = PlanStatus(plan, version_number(request, "version"), outputs=False)
        self.version = self.status.version
        self.tab = tab if (tab := request.GET.get("tab", "")) in tabs.CONTEXTS else "graph"
        self.review = Review(self.status, request.user)
        self.may_steer = request.user.is_reviewer and not plan.has_ended

    def address(self, name: str = "plan", /, **changes: object) -> str:
        """Every link names the version on show, so that a newer one never takes its place unasked."""
        query = {name: self.request.GET.get(name) for name in ("view", "q", "state", "page")}
        tab = None if self.tab == "graph" else self.tab
        return address(self.plan, name, **{"version": self.version.number, "tab": tab, **query, **changes})

    @cached_property
    def url(self) -> str:
        return self.address()

    @cached_property
    def link(self) -> Callable[[str], str]:
        return step_links(self.url)

    @cached_property
    def notes(self) -> dict[str, str]:
        return nodes.notes(self.status)

    @cached_property
    def finder(self) -> Finder:
        status = self.status
        picture = Picture.of(status.graph, status.states, self.link, status.policy, self.notes)
        return Finder(self.request, picture, {"version": self.version.number})

    @cached_property
    def steps(self) -> Gauge:
        states = self.status.states.values()
        return Gauge(sum(state in DONE for state in states), len(states))

    @cached_property
    def budget(self) -> Gauge:
        if self.version.state == Version.State.IN_REVIEW:
            limit = self.status.policy.budget(self.status.graph.document)
            return Gauge(self.version.committed, limit, self.version.planned)
        return Gauge(self.plan.spent, self.plan.budget, self.plan.reserved)

    @cached_property
    def versions(self) -> list[Version]:
        return list(self.plan.versions.only("plan", "number", "state").order_by("-number")[:VERSIONS_LISTED])

    @property
    def proposal(self) -> Version | None:
        """A version in review, other than the one on show."""
        latest = self.versions[0]
        return latest if latest.pk == self.plan.proposal_id and latest != self.version else None

    @property
    def is_open(self) -> bool:
        return not self.plan.has_ended and progress.is_open(self.plan)

    @cached_property
    def gates(self) -> list[Gate]:
        """The open ones, but for a review, which has its own place."""
        gates = self.plan.gates.open().exclude(kind=Gate.Kind.REVIEW)
        return list(gates.only("plan", "kind", "summary", "risk").order_by("pk"))

    @cached_property
    def triggers(self) -> list[tuple[Trigger, list[str]]]:
        """The open ones, each with its scope."""
        return (
            [] if self.plan.has_ended else [(trigger, self.status.scope(trigger)) for trigger in self.status.triggers]
        )

    @cached_property
    def remarks(self) -> list[Remark]:
        return remarks(self.plan)

    def render(self, template: str, **context: Any) -> str:
        """Without the request: its CSRF token is masked anew each time, which would look like a change."""
        return render_to_string(template, {"page": self, "plan": self.plan, "version": self.version, **context})

    @cached_property
    def regions(self) -> dict[str, str]:
        """The parts that a live update may replace, by the id of their element. None holds a text field."""
        found = {"heading": self.render("approvals/plan/heading.html")}
        if self.tab != "graph":
            context = tabs.CONTEXTS[self.tab](self.status, self.request.GET)
            found["listing"] = self.render(f"approvals/plan/tabs/{self.tab}.html", **context)
        return found
