"""The allowances that a person may grant together with an approval."""

from collections.abc import Sequence
from typing import NamedTuple

from django.http import QueryDict
from django.utils.functional import cached_property

from approvals.pages.allowance import upcoming_calls
from approvals.pages.allowance.forms import MOST_TICKED, REQUEST, TermsForm
from approvals.pages.allowance.upcoming_calls import Coverage, UpcomingCall
from approvals.pages.viewer import Viewer
from ledger.canonical import digest
from plans.core.evaluation.allowance_terms import Terms
from plans.models import Gate, Plan
from plans.queries.status import PlanStatus
from plans.queries.suggestions import suggested_at
from plans.storage.graphs import graph_of


class Offer(NamedTuple):
    """What `approvals/allowance/offer.html` draws."""

    key: str
    form: TermsForm | None  # an agent's request is granted as it is, or edited at its own gate
    terms: Terms | None  # None while the form has errors
    coverage: Coverage | None = None
    request: Gate | None = None
    is_ticked: bool = False
    is_optional: bool = True
    delegates: bool = False

    @property
    def shown(self) -> str:
        """What its summary says, for the form to send back: the terms, and the calls that they leave waiting."""
        if not (self.terms and self.coverage):
            return ""
        return " ".join([digest(self.terms.in_full()), *(_mark(call) for call, _ in self.coverage.left)])

    def was_shown(self, posted: QueryDict) -> bool:
        """Calls that came since do not count, or a busy agent would never let the form be sent."""
        terms, *left = posted.get(f"shown-{self.key}", "").split(" ")
        if not (self.terms and self.coverage) or terms != digest(self.terms.in_full()):
            return False
        return set(left).isdisjoint(map(_mark, self.coverage.covered))


class Offers:
    """At a call's gate, calls like it. At a review, the agent's requests, and what the forecast says will stop."""

    def __init__(self, gate: Gate, viewer: Viewer, fit: str = "", posted: QueryDict | None = None) -> None:
        self.gate, self.plan, self.viewer, self.policy, self.posted = gate, gate.plan, viewer, viewer.policy, posted
        self.is_review, self._fit = gate.kind == Gate.Kind.REVIEW, fit

    @cached_property
    def exist(self) -> bool:
        """Whether there are any, at little cost where the policy has no allowances."""
        gate, plan, policy = self.gate, self.plan, self.policy
        if not (policy.has_allowances and gate.is_open and plan.is_steered_by(self.viewer.person, policy)):
            return False
        if self.is_review:
            return bool(self.requests or self._coverable)
        most = policy.tool(gate.preview["tool"]).allowances if gate.kind == Gate.Kind.STEP else None
        if not most or plan.has_ended:
            return False
        barred = upcoming_calls.at_gate(plan, policy, gate).in_person
        if barred and barred.code in ("undo", "rule"):  # no call like it could be covered
            return False
        return bool(most.standing) or not plan.is_lone_call

    @cached_property
    def requests(self) -> list[Gate]:
        asked = self.plan.gates.open().filter(kind=Gate.Kind.ALLOWANCE).order_by("pk")
        return list(asked[: MOST_TICKED // 2]) if self.is_review else []

    @cached_property
    def fits(self) -> dict[str, list[UpcomingCall]]:
        """The sets of calls that the bounds can start from, the narrowest first."""
        own = [] if self.is_review else [upcoming_calls.at_gate(self.plan, self.policy, self.gate)]
        every = [*own, *self._coverable]
        usual = [call for calls in _by_tool(every).values() for call in upcoming_calls.alike(calls, self.policy)]
        found = {"call": own, "alike": usual if len(own) < len(usual) < len(every) else [], "all": every}
        return {name: calls for name, calls in found.items() if calls and (name != "all" or len(every) > len(own))}

    @property
    def fit(self) -> str:
        if self._suggested:
            return self._fit
        return self._fit if self._fit in self.fits else next(iter(self.fits), "")

    @cached_property
    def all(self) -> list[Offer]:
        asked = [self._offer(f"{REQUEST}{gate.pk}", None, gate) for gate in self.requests]
        if self.posted is not None:
            keys = self.posted.getlist("offered")[: MOST_TICKED // 2]
            return asked + [self._offer(key, TermsForm(self.policy, key, self.posted)) for key in keys]
        fitted = [
            upcoming_calls.fitted(calls, self.policy, self.gate.pk)
            for calls in list(_by_tool(self.fits.get(self.fit, [])).values())[: MOST_TICKED // 2]
        ]
        fitted = [terms.model_copy(update={"standing": self.plan.is_lone_call}) for terms in fitted]
        forms = [TermsForm(self.policy, f"terms{n}", terms) for n, terms in enumerate(self._suggested or fitted)]
        return asked + [self._offer(str(form.prefix), form) for form in forms]

    @property
    def ticked(self) -> list[Offer]:
        return [offer for offer in self.all if offer.is_ticked]

    def typed_terms(self) -> list[Terms]:
        posted = self.posted or QueryDict()
        forms = [TermsForm(self.policy, key, posted) for key in posted.getlist("allow")[:MOST_TICKED]]
        return [form.terms for form in forms if form.is_valid() and form.terms]

    def _offer(self, key: str, form: TermsForm | None, request: Gate | None = None) -> Offer:
        if form and form.is_bound:
            form.full_clean()
        terms = Terms.of(request.preview) if request else form.terms if form else None
        terms = terms and terms.in_project(self.plan.project)
        calls = [call for call in self._calls if terms and call.tool == terms.tool]
        covered = upcoming_calls.coverage(terms, calls, self.plan, self.policy, [self.viewer.person]) if terms else None
        is_ticked = not self.is_review or (self.posted is not None and key in self.posted.getlist("allow"))
        return Offer(key, form, terms, covered, request, is_ticked, self.is_review, delegates(self.plan))

    @cached_property
    def _suggested(self) -> list[Terms]:
        """If the form is to start from them."""
        return suggested_at(self.gate, self.policy, self.viewer.now) if self._fit == "suggested" else []

    @cached_property
    def _calls(self) -> list[UpcomingCall]:
        """Without the one that is being approved."""
        if self.is_review:
            return list(upcoming_calls.foreseen(PlanStatus(self.plan, self.gate.version, outputs=False)))
        calls = upcoming_calls.waiting(self.plan, self.policy, self.gate.preview["tool"])
        return [call for call in calls if call.gate != self.gate.pk]

    @cached_property
    def _coverable(self) -> list[UpcomingCall]:
        return [
            call
            for call in self._calls
            if not upcoming_calls.obstacle(call, self.plan, self.policy, [self.viewer.person])
        ]


def delegates(plan: Plan) -> bool:
    """Whether it has work for a sub-agent, in the version that runs or in the one in review."""
    return bool(plan.child_count) or any(graph_of(pk).delegates for pk in (plan.active_id, plan.proposal_id) if pk)


def _mark(call: UpcomingCall) -> str:
    return digest(call.url)[:8]


def _by_tool(calls: Sequence[UpcomingCall]) -> dict[str, list[UpcomingCall]]:
    found: dict[str, list[UpcomingCall]] = {}
    for call in calls:
        found.setdefault(call.tool, []).append(call)
    return found
