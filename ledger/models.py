import json
from functools import cached_property
from typing import Any

from django.db import models

SYSTEM = "system"


class Stream(models.Model):
    """One chain of events, and its head."""

    name = models.CharField(max_length=128, unique=True)
    seq = models.PositiveIntegerField(default=0)
    head = models.CharField(max_length=64, blank=True)
    sealed = models.PositiveIntegerField(default=0, help_text="The `seq` that its last seal holds")

    def __str__(self) -> str:
        return self.name


class Event(models.Model):
    """`text` is what was hashed and signed. The other columns repeat parts of it for searching."""

    stream = models.ForeignKey(Stream, models.PROTECT, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    at = models.DateTimeField()
    type = models.CharField(max_length=40)
    actor = models.CharField(max_length=128)
    text = models.TextField()
    hash = models.CharField(max_length=64)
    sig = models.CharField(max_length=88)
    key = models.CharField(max_length=16)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stream", "seq"], name="one_event_per_seq")]
        indexes = [models.Index(fields=["at"], condition=models.Q(type="document.refused"), name="event_refusals")]

    def __str__(self) -> str:
        return f"{self.type} #{self.seq}"

    @cached_property
    def fields(self) -> dict[str, Any]:
        return dict(json.loads(self.text))

    @cached_property
    def data(self) -> dict[str, Any] | None:
        """The event's data, or None once it has been purged."""
        return dict(json.loads(self.stored.text)) if hasattr(self, "stored") else None


class EventData(models.Model):
    """Kept beside its event, so that it can be purged while the chain still verifies."""

    event = models.OneToOneField(Event, models.PROTECT, primary_key=True, related_name="stored")
    text = models.TextField()

    def __str__(self) -> str:
        return f"Data of event {self.pk}"
