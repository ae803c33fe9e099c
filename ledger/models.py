import json
from typing import Any, Self

from django.db import models
from django.db.models import F, OuterRef, Subquery, Sum
from django.db.models.expressions import Combinable
from django.db.models.functions import Cast, Coalesce, Length
from django.db.models.lookups import Contains
from django.utils.functional import cached_property

from ledger.fields import CanonicalTextField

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
        return dict(json.loads(self.stored.text)) if hasattr(self, "stored") and self.stored.text else None


class EventData(models.Model):
    """Kept beside its event, so that it can be purged while the chain still verifies."""

    event = models.OneToOneField(Event, models.PROTECT, primary_key=True, related_name="stored")
    text = CanonicalTextField()

    def __str__(self) -> str:
        return f"Data of event {self.pk}"


class LongTextQuerySet(models.QuerySet["LongText"]):
    def in_outer(self, column: str) -> Self:
        """For a subquery: those to which this column refers, in an outer row that has a `plan`."""
        refers = Contains(Cast(OuterRef(column), models.TextField()), F("key"))
        return self.filter(refers, stream=OuterRef("plan__plan_id"))

    def whole_length(self, column: str) -> Combinable:
        """Of such a column's text, once these have been put back in it."""
        own = self.in_outer(column).values("stream").annotate(length=Sum(Length("text"))).values("length")
        return Length(Cast(column, models.TextField())) + Coalesce(Subquery(own), 0)


class LongText(models.Model):
    """One string, as JSON, to which a plan's rows and its events' data refer: see `ledger.long_texts`."""

    key = models.CharField(max_length=64, primary_key=True)
    stream = models.CharField(max_length=128, db_index=True)
    text = models.TextField()

    objects = LongTextQuerySet.as_manager()

    def __str__(self) -> str:
        return self.key
