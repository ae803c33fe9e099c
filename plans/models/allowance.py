from datetime import datetime
from decimal import Decimal
from functools import cached_property

from django.db import models

from ledger.fields import CanonicalField, ProseField
from plans.core.evaluation.allowance_terms import Drawn, Terms
from plans.models.gate import Gate
from plans.models.plan import Plan
from plans.models.visibility import VisibleQuerySet


class Allowance(models.Model):
    """A bounded set of calls, from when it is asked for. Its gate has its terms, its approvers and its public number.

    One that is used up has no `ending` for that, since the retries of its calls still run under it.
    """

    class Ending(models.TextChoices):
        REJECTED = "rejected"
        EDITED = "edited"
        REVOKED = "revoked"
        EXPIRED = "expired"
        WITHDRAWN = "withdrawn", "Withdrawn by the policy"
        GOAL_CHANGED = "goal_changed", "Ended by a new goal"
        PLAN_ENDED = "plan_ended", "Ended with the plan"
        RESTORED = "restored", "Ended by a restore"

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="allowances")
    gate = models.OneToOneField(Gate, models.PROTECT, related_name="allowance")
    tool = ProseField()
    calls = models.PositiveIntegerField(default=0)
    totals = CanonicalField(default=dict, help_text="As text, which no database rounds")
    granted_at = models.DateTimeField(null=True)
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
