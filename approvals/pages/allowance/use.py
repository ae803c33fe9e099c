"""What has become of an allowance: granted, used and left."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy

from accounts.models import User
from approvals.queries.progress_bars import ProgressBar
from plans.core.evaluation import bounds
from plans.core.evaluation.call_summary import values_in_words
from plans.core.policy.document import Policy
from plans.models import Allowance, Attempt, Plan
from plans.queries.approvers import lapsed_approvals

MOST_LISTED = 20
LAST_PART = Decimal("0.1")  # of its calls, a total or its time, in which it is about to run out
UNUSED_AFTER = timedelta(days=7)

# A state's word, and the state whose look it has.
_LOOKS = {
    "asked": (gettext_lazy("Asked for"), "waiting"),
    "granted": (gettext_lazy("Granted"), "succeeded"),
    "used_up": (gettext_lazy("Used up"), "skipped"),
    "rejected": (gettext_lazy("Rejected"), "failed"),
    "revoked": (gettext_lazy("Revoked"), "failed"),
}


class Meter(NamedTuple):
    argument: str  # or none, for the count of calls
    progress_bar: ProgressBar
    left: Decimal


class Use:
    def __init__(self, allowance: Allowance, person: User, policy: Policy) -> None:
        self.allowance, self.gate, self.terms = allowance, allowance.gate, allowance.terms
        self.person, self.policy, self.state = person, policy, allowance.state
        word, self.look = _LOOKS.get(self.state) or (Allowance.Ending(self.state).label, "skipped")
        self.word = str(word)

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
    def can_renew(self) -> bool:
        allowance = self.allowance
        was_granted = self.terms.standing and allowance.granted_at and allowance.ending != Allowance.Ending.RENEWED
        return bool(was_granted) and self.person.is_reviewer and allowance.plan.is_steered_by(self.person, self.policy)

    def warning(self, now: datetime) -> str:
        """`calls` or `time` if it is about to run out of that, or `unused`."""
        granted_at, expires_at = self.allowance.granted_at, self.gate.expires_at
        if not (self.stands and granted_at and expires_at):
            return ""
        if now - (self.allowance.used_at or granted_at) >= UNUSED_AFTER:
            return "unused"
        if any(meter.left <= LAST_PART * (meter.progress_bar.whole or 0) for meter in self.meters):
            return "calls"
        return "time" if expires_at - now <= (expires_at - granted_at) * float(LAST_PART) else ""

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
            (attempt, values_in_words(template, attempt.tool, attempt.preview["args"]))
            for attempt in made.order_by("-pk")[:MOST_LISTED]
        ]


def uses_in(plan: Plan, person: User, policy: Policy) -> list[Use]:
    """The plan's own, those from above that it may use, and standing ones that it has used. Ended ones last."""
    which = Q(plan=plan) | Q(plan__in=plan.above.values("pk"), ending="") if plan.parent_id else Q(plan=plan)
    if policy.has_standing_allowances:
        drawn_on = Q(pk__in=plan.attempts.filter(allowance__isnull=False).values("allowance"))
        which |= Q(origin=plan) | (drawn_on & Q(plan__kind=Plan.Kind.HOLDER))
    found = Allowance.objects.visible_to(person).filter(which).exclude(ending=Allowance.Ending.EDITED)
    found = found.select_related("gate", "plan").prefetch_related("gate__decisions__person")
    uses = [Use(each, person, policy) for each in found.order_by("ending", "-pk")[: 5 * MOST_LISTED]]
    usable = (
        use
        for use in uses
        if use.allowance.plan_id == plan.pk or use.terms.standing or (use.stands and use.terms.delegable)
    )
    return sorted(usable, key=lambda use: use.is_over)
