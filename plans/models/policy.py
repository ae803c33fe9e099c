from django.db import models

from ledger.fields import ProseField


class PolicyVersion(models.Model):
    """A policy as it was applied. The one with the highest number is in force."""

    number = models.PositiveIntegerField(unique=True)
    text = ProseField()
    document = models.TextField(help_text="JSON in the order written, which `show` and forms keep")
    hash = models.CharField(max_length=64)
    applied_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Policy v{self.number}"
