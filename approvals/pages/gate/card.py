"""A gate at a glance: what a row of the inbox and the head of its own page both say."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext

from accounts.models import User
from approvals.pages.viewer import Viewer
from approvals.queries import ledger_details
from approvals.queries.gate_outcome import Outcome, outcome_of
from plans import wording
from plans.core.evaluation.quorum import Approver
from plans.models import Decision, Gate
from plans.queries.approvers import approvers, groups_in, lapsed_approvals
from plans.queries.authority import is_too_weak

URGENT_WITHIN = timedelta(hours=4)

_ICONS = {"step": "gate", "in_doubt": "doubt", "unapproved": "failed", "acceptance": "accept", "allowance": "check"}


class Count(NamedTuple):
    """How far one quorum has come."""

    signed: int
    needed: int
    who: str
    asks_viewer: bool

    @property
    def percent(self) -> int:
        return 100 * self.signed // self.needed


class GateCard:
    def __init__(self, gate: Gate, viewer: Viewer) -> None:
        self.gate, self.viewer = gate, viewer

    @cached_property
    def sees_plan(self) -> bool:
        """If not, a rule has asked them to this gate alone, and nothing may lead to the rest or tell of it."""
        return self.gate.plan.is_visible_to(self.viewer.person, self.viewer.policy)

    def groups_of(self, person: User) -> Collection[str]:
        return groups_in(self.gate.plan, person, self.viewer.policy)

    @property
    def icon(self) -> str:
        return _ICONS.get(self.gate.kind, self.gate.kind)

    @property
    def is_urgent(self) -> bool:
        expiry = self.gate.expires_at
        return self.gate.is_open and (expiry is None or expiry - self.viewer.now <= URGENT_WITHIN)

    @property
    def flags(self) -> list[Gate.Flag]:
        return [Gate.Flag(flag) for flag in self.gate.all_flags]

    @property
    def url(self) -> str:
        """Where to go to decide. A version is best judged on its graph."""
        is_review = self.gate.kind == Gate.Kind.REVIEW and self.gate.is_open
        return self.version_url if is_review else self.gate.get_absolute_url()

    @property
    def is_replan(self) -> bool:
        return self.gate.version > 1 and self.gate.plan.version is not None

    @property
    def version_url(self) -> str:
        plan, number = self.gate.plan, self.gate.version
        if self.is_replan:
            return reverse("diff", args=[plan.plan_id], query={"to": number})
        return reverse("plan", args=[plan.plan_id], query={"version": number})

    @cached_property
    def decisions(self) -> list[Decision]:
        return list(self.gate.decisions.all())

    @cached_property
    def voider(self) -> str | None:
        return ledger_details.voiders([self.gate]).get(self.gate.pk)

    @cached_property
    def outcome(self) -> Outcome:
        return outcome_of(self.gate, self.decisions, self.voider)

    @cached_property
    def decided(self) -> list[tuple[Decision, ledger_details.Details | None]]:
        details = ledger_details.details_of_decisions(self.gate) if self.decisions else {}
        return [(decision, details.get(decision.person.name)) for decision in self.decisions]

    @cached_property
    def doubts(self) -> list[Gate]:
        """The questions whether a call happened: those under this approval, or those before this one."""
        gate = self.gate
        doubts = gate.plan.gates.filter(kind=Gate.Kind.IN_DOUBT).defer("preview", "attempt__preview").order_by("pk")
        if gate.kind == Gate.Kind.IN_DOUBT and gate.step:
            doubts = doubts.filter(step__step_id=gate.step.step_id, pk__lt=gate.pk)
        else:
            doubts = doubts.filter(attempt__gate=gate) if self.decisions else doubts.none()
        return list(doubts.select_related("attempt").prefetch_related("decisions__person")) if self.sees_plan else []

    @property
    def is_in_doubt(self) -> bool:
        return any(doubt.is_open for doubt in self.doubts)

    @cached_property
    def approvers(self) -> dict[User, Approver]:
        return approvers(self.gate, self.decisions, self.viewer.policy)

    @cached_property
    def lapsed(self) -> list[Decision]:
        return lapsed_approvals(self.gate, self.viewer.policy)

    @property
    def too_weak(self) -> list[Decision]:
        return [made for made in self.lapsed if is_too_weak(made, self.gate, self.viewer.policy, self.viewer.now)]

    @cached_property
    def counts(self) -> list[Count]:
        """One for each set of people who must approve, the furthest from its quorum first, and then the viewer's."""
        age, people = self.gate.age(self.viewer.now), self.approvers.values()
        counts, groups = {}, self.groups_of(self.viewer.person)
        for required in sorted(self.gate.requirements, key=lambda required: required.quorum):
            who = wording.series(required.groups(age), joiner="or") or gettext("any reviewer")
            who += wording.how(required.how)
            signed = min(required.count(people, age), required.quorum)
            counts[who] = Count(signed, required.quorum, who, required.admits(groups, age))
        return sorted(counts.values(), key=lambda count: (count.signed - count.needed, not count.asks_viewer))


def first_url(viewer: Viewer) -> str | None:
    """Where the person decides the most urgent of the gates that wait for them."""
    gates = Gate.objects.visible_to(viewer.person)
    first = gates.filter(pk__in=viewer.waiting[:1]).select_related("plan").defer("preview").first()
    return GateCard(first, viewer).url if first else None
