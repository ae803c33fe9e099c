from django.db import models

from accounts.models import User
from ledger.fields import CanonicalField, ProseField


class PolicyVersion(models.Model):
    """A policy as it was applied. The one with the highest number is in force.

    Number 0 is the starter policy of an earlier release, which an upgraded installation keeps.
    """

    number = models.PositiveIntegerField(unique=True)
    text = ProseField()
    document = models.TextField(help_text="JSON in the order written, which `show` and forms keep")
    hash = models.CharField(max_length=64)
    applied_at = models.DateTimeField()
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", help_text="None: the operator")
    second = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", help_text="The admin who agreed")
    why = ProseField(blank=True)
    value_set = models.CharField(max_length=64, blank=True, default="", help_text="If it changes only this named value")

    def __str__(self) -> str:
        return f"Policy v{self.number}"


class PolicyProposal(models.Model):
    """A text that waits for a second admin. It is deleted once it is settled: the ledger has its history."""

    base = models.PositiveIntegerField(help_text="The number of the policy that it would replace")
    text = ProseField()
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    vouchers = CanonicalField(default=list, help_text="Those behind its author's sign-in: see `accounts.credentials`")
    why = ProseField()
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Proposal {self.pk}"
