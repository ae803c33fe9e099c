from django.db import models

from accounts.models import User
from ledger.english import english
from ledger.fields import ProseField
from plans.models.gate import Gate
from plans.models.plan import Version


class Comment(models.Model):
    """A reviewer's remark on a version, on one of its steps, or on a passage of a text at a gate."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="comments")
    step_id = models.CharField(max_length=128, blank=True)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    text = ProseField()
    created_at = models.DateTimeField()

    gate = models.ForeignKey(Gate, models.PROTECT, null=True, related_name="comments")
    argument = ProseField(blank=True, default="")
    first_line = models.PositiveIntegerField(default=0)
    last_line = models.PositiveIntegerField(default=0)
    passage = ProseField(blank=True, default="")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.author} on {self.version}"

    @property
    def place(self) -> str:
        first, last = self.first_line, self.last_line
        return (
            english("line {first}").format(first=first)
            if first == last
            else english("lines {first}-{last}").format(first=first, last=last)
        )
