from django.db import models

from accounts.models import User
from ledger.fields import CanonicalField
from plans.models.plan import Plan


class AmendmentDraft(models.Model):
    """The changes that one reviewer has gathered for a plan. Nobody else sees them, and they hold no secret."""

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="amendment_drafts", db_index=False)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    base = models.PositiveIntegerField(help_text="The version that they last changed it on")
    changes = CanonicalField(help_text="An `Amendment`")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["plan", "author"], name="one_draft_per_person")]

    def __str__(self) -> str:
        return f"Draft of {self.author}"
