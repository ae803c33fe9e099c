from django.db import models

from accounts.models import User
from ledger.fields import CanonicalField, ProseField


class ToolHint(models.Model):
    """What an agent says of a tool that the policy does not list. It only fills the form in which an admin rates it."""

    agent = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    name = ProseField()
    description = ProseField(blank=True)
    args_schema = CanonicalField(default=dict)
    annotations = CanonicalField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "name"], name="one_hint_per_tool")]

    def __str__(self) -> str:
        return self.name
