from datetime import datetime
from decimal import Decimal

from django.db import models
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy

from accounts.models import User
from ledger.fields import CanonicalField, ProseField
from plans.core.evaluation.allowance_terms import Drawn, Terms
from plans.models.gate import Gate
from plans.models.plan import Plan
from plans.models.visibility import VisibleQuerySet


class Allowance(models.Model):
    """A bounded set of calls, from when it is asked for. Its gate has its terms, its approvers and its public number.

    One that is used up has no `ending` for that, since the retries of its calls still run under it.
    A standing one belongs to a plan of its own, its holder: see `plans.runtime.standing`.
    """

    class Ending(models.TextChoices):
        REJECTED = "rejected", gettext_lazy("Rejected")
        EDITED = "edited", gettext_lazy("Edited")
        REVOKED = "revoked", gettext_lazy("Revoked")
        EXPIRED = "expired", gettext_lazy("Expired")
        WITHDRAWN = "withdrawn", gettext_lazy("Withdrawn by the policy")
        GOAL_CHANGED = "goal_changed", gettext_lazy("Ended by a new goal")
        PLAN_ENDED = "plan_ended", gettext_lazy("Ended with the plan")
        RESTORED = "restored", gettext_lazy("Ended by a restore")
        RENEWED = "renewed", gettext_lazy("Renewed")

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="allowances")
    gate = models.OneToOneField(Gate, models.PROTECT, related_name="allowance")
    origin = models.ForeignKey(
        Plan, models.PROTECT, null=True, related_name="+", help_text="Where a standing one began"
    )
    tool = ProseField()
    calls = models.PositiveIntegerField(default=0)
    totals = CanonicalField(default=dict, help_text="As text, which no database rounds")
    granted_at = models.DateTimeField(null=True)
    used_at = models.DateTimeField(null=True, help_text="When a call last drew on it")
    ending = models.CharField(max_length=12, choices=Ending, blank=True)

    objects = VisibleQuerySet["Allowance"].as_manager()

    def __str__(self) -> str:
        return f"Allowance {self.gate_id}"

    @cached_property
    def terms(self) -> Terms:
        return Terms.of(self.gate.preview)

    @property
    def drawn(self) -> Drawn:
        return Drawn(self.calls, {name: Decimal(total) for name, total in self.totals.items()})

    def has_expired(self, now: datetime) -> bool:
        return self.gate.expires_at is None or self.gate.expires_at <= now

    @property
    def state(self) -> str:
        """`asked`, `granted`, `used_up`, or its ending."""
        if self.drawn.uses_up(self.terms) and self.ending != self.Ending.REVOKED:
            return "used_up"
        return self.ending or ("granted" if self.granted_at else "asked")


class RefusedCall(models.Model):
    """A call that a person rejected, edited or revoked, and no standing allowance covers. It outlives a purge."""

    agent = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    fingerprint = models.CharField(max_length=64)

    class Meta:
        indexes = [models.Index(fields=["fingerprint", "agent"], name="refused_call")]

    def __str__(self) -> str:
        return self.fingerprint
