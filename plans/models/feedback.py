from django.db import models

from accounts.models import User
from ledger.fields import ProseField
from plans.models.plan import Plan


class Feedback(models.Model):
    """What a person said about a plan, worded for its agent's model."""

    class Kind(models.TextChoices):
        COMMENT = "comment"
        AMENDMENT = "amendment"
        CONSTRAINT = "constraint"
        REFUSAL = "refusal"  # of a call whose asker had stopped waiting
        CANCEL = "cancel"

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="feedback")
    kind = models.CharField(max_length=10, choices=Kind)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    step_id = models.CharField(max_length=128, blank=True)
    text = ProseField()
    told_in = models.CharField(max_length=64, blank=True, help_text="The answer that carried it to the agent")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text

    def as_json(self) -> dict[str, object]:
        about = {"kind": self.kind, "step_id": self.step_id or None}
        return {"id": self.pk, **about, "author": self.author.name, "text": self.text}
