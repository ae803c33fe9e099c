from django.db import models
from django.db.models.functions import Coalesce

from accounts.models import User
from ledger.fields import ProseField


class Halt(models.Model):
    """While it stands, no call of its agent starts. It is deleted when it is lifted: the ledger has its history."""

    agent = models.ForeignKey(User, models.PROTECT, null=True, related_name="halts", help_text="None: every agent")
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", help_text="None: the operator")
    by_admin = models.BooleanField(help_text="Only an admin may lift it")
    reason = ProseField(blank=True)
    created_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(Coalesce("agent", 0), name="one_halt_per_agent")]

    def __str__(self) -> str:
        return f"Halt of {self.agent or 'everything'}"
