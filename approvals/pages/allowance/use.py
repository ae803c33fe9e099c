"""What has become of an allowance: granted, used and left."""

from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from django.db.models import Q

from accounts.models import User
from approvals.queries.progress_bars import ProgressBar
from plans.core.base import formatting
from plans.core.evaluation import bounds
from plans.core.policy.document import Policy
from plans.models import Allowance, Attempt, Plan
from plans.queries.approvers import lapsed_approvals

MOST_LISTED = 20

# A state's word, and the state whose look it has.
_LOOKS = {
    "asked": ("Asked for", "waiting"),
    "granted": ("Granted", "succeeded"),
    "used_up": ("Used up", "skipped"),
    "rejected": ("Rejected", "failed"),
    "revoked": ("Revoked", "failed"),
}


class Meter(NamedTuple):
    argument: str  # or none, for the count of calls
    progress_bar: ProgressBar
    left: Decimal


class Use:
    def __init__(self, allowance: Allowance, person: User, policy: Policy) -> None:
        self.allowance, self.gate, self.terms = allowance, allowance.gate, allowance.terms
        self.person, self.policy, self.state = person, policy, allowance.state
        self.word, self.look = _LOOKS.get(self.state) or (str(Allowance.Ending(self.state).label), "skipped")

    @property
    def stands(self) -> bool:
        return self.state == "granted"

    @property
    def is_over(self) -> bool:
        return self.state not in ("asked", "granted")

    @property
    def can_revoke(self) -> bool:
        """One that is used up still covers the retries of its calls."""
        is_live = self.allowance.granted_at is not None and not self.allowance.ending
        return is_live and self.person.is_reviewer and self.allowance.plan.is_steered_by(self.person, self.policy)

    @property
    def approvers(self) -> list[str]:
        return [made.person.name for made in self.gate.decisions.all() if made.decision == "approve"]

    @cached_property
    def lapsed(self) -> list[str]:
        self.gate.plan = self.allowance.plan
        return [made.person.name for made in lapsed_approvals(self.gate, self.policy)] if self.stands else []

    @property
    def meters(self) -> list[Meter]:
        terms, drawn = self.terms, self.allowance.drawn
        totals = (
            Meter(name, ProgressBar(drawn.total(name), bounds.exact(cap)), drawn.left(terms, name))
            for name, cap in terms.max_total.items()
        )
        return [Meter("", ProgressBar(drawn.calls, terms.max_calls), Decimal(terms.max_calls - drawn.calls)), *totals]

    @cached_property
    def latest(self) -> list[tuple[Attempt, str]]:
        """The attempts under it, newest first, each with its summary."""
        made = Attempt.objects.visible_to(self.person).filter(allowance=self.allowance).select_related("plan")
        template = self.policy.tool(self.terms.tool).summary
        return [
            (attempt, formatting.summary(template, attempt.tool, attempt.preview["args"], ""))
            for attempt in made.order_by("-pk")[:MOST_LISTED]
        ]


def uses_in(plan: Plan, person: User, policy: Policy) -> list[Use]:
    """The plan's own, and those from above that it may use. Those that have ended come last."""
    which = Q(plan=plan) | Q(plan__in=plan.above.values("pk"), ending="") if plan.parent_id else Q(plan=plan)
    found = Allowance.objects.visible_to(person).filter(which).exclude(ending=Allowance.Ending.EDITED)
    found = found.select_related("gate", "plan").prefetch_related("gate__decisions__person")
    uses = [Use(each, person, policy) for each in found.order_by("ending", "-pk")[: 5 * MOST_LISTED]]
    usable = (use for use in uses if use.allowance.plan_id == plan.pk or (use.stands and use.terms.delegable))
    return sorted(usable, key=lambda use: use.is_over)
