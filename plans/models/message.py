from django.db import models
from django.utils.translation import gettext_lazy

from ledger.fields import ProseField
from plans.models.plan import Plan


class Message(models.Model):
    """One turn of the conversation in which a plan's agent works. It is the word of the agent's program."""

    class Role(models.TextChoices):
        USER = "user", gettext_lazy("User")
        ASSISTANT = "assistant", gettext_lazy("Assistant")
        OTHER = "other", gettext_lazy("Prompt")

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="messages", db_index=False)
    number = models.PositiveIntegerField(help_text="Its place in the conversation, from 1")
    key = models.CharField(max_length=64, help_text="The hash of its id, which may be any text")
    message_id = ProseField()
    role = models.CharField(max_length=9, choices=Role)
    text = ProseField(blank=True)
    version = models.PositiveIntegerField(help_text="The plan's active version before it, or 0")
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["plan", "key"], name="one_message_per_id"),
            models.UniqueConstraint(fields=["plan", "number"], name="one_message_per_number"),
        ]

    def __str__(self) -> str:
        return self.message_id
