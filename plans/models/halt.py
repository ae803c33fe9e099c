from collections.abc import Sequence
from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce

from accounts.models import User
from ledger.fields import ProseField


class HaltQuerySet(models.QuerySet["Halt"]):
    def stopping(self, chain: Sequence[str]) -> Self:
        """Those that stop the work of an agent, who is named after those who delegated it."""
        return self.filter(Q(agent=None) | Q(agent__name__in=chain), Q(lead=None) | Q(lead__name=chain[0]))


class Halt(models.Model):
    """While it stands, no call of its agent starts. It is deleted when it is lifted: the ledger has its history."""

    agent = models.ForeignKey(User, models.PROTECT, null=True, related_name="halts", help_text="None: every agent")
    lead = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", help_text="Only the trees that this agent starts. None: all"
    )
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", help_text="None: the operator")
    by_admin = models.BooleanField(help_text="Only an admin may lift it")
    reason = ProseField(blank=True)
    created_at = models.DateTimeField()

    objects = HaltQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(Coalesce("agent", 0), Coalesce("lead", 0), name="one_halt_per_scope")]

    def __str__(self) -> str:
        return f"Halt of {self.agent or 'everything'}"
