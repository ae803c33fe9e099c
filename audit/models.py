"""What Audit and Insights read. All of it is derived from the ledger, by `audit.index`."""

from django.db import models
from django.utils.translation import gettext_lazy

from accounts.models import User
from ledger.append import RUNTIME
from ledger.fields import CanonicalField, CanonicalTextField, ProseField
from ledger.models import Event
from plans.core.evaluation.quorum import AUTH_METHOD_WORDS
from plans.models import Plan, Trigger
from plans.models.visibility import VisibleQuerySet


class Indexed(models.Model):
    """How far a plan's events have been read."""

    plan = models.OneToOneField(Plan, models.PROTECT, primary_key=True, related_name="indexed")
    seq = models.PositiveIntegerField(default=0)
    moved_at = models.DateTimeField(null=True)
    traces_sent = models.PositiveIntegerField(default=0, help_text="The `seq` up to which the collector has its spans")
    logs_sent = models.PositiveIntegerField(default=0, help_text="The `seq` up to which the collector has its records")

    def __str__(self) -> str:
        return f"Plan {self.pk} up to event {self.seq}"


class RecordQuerySet(VisibleQuerySet["Record"]):
    pass


class Record(models.Model):
    """An event that an auditor may look for, with what other events say about it."""

    class Outcome(models.TextChoices):
        APPROVED = "approved", gettext_lazy("Approved")
        REJECTED = "rejected", gettext_lazy("Rejected")
        EDITED = "edited", gettext_lazy("Edited")
        KEPT = "kept", gettext_lazy("Result kept")
        REVOKED = "revoked", gettext_lazy("Revoked")
        EXPIRED = "expired", gettext_lazy("Expired")
        REFUSED = "refused", gettext_lazy("Refused by Plangate")
        HAPPENED = "happened", gettext_lazy("It happened")
        DID_NOT_HAPPEN = "did_not_happen", gettext_lazy("It did not happen")
        ANSWERED = "answered", gettext_lazy("Answered")
        DECLINED = "declined", gettext_lazy("Declined")
        ALLOWED = "allowed", gettext_lazy("Allowed by")
        UNAPPROVED = "unapproved", gettext_lazy("Made without approval")
        ACKNOWLEDGED = "acknowledged", gettext_lazy("Acknowledged")
        OBJECTED = "objected", gettext_lazy("Objected to")
        EFFECT = "effect", gettext_lazy("Effect")
        TRIGGER = "trigger", gettext_lazy("Trigger")
        REPLANNED = "replanned", gettext_lazy("Replanned")
        SUCCEEDED = "succeeded", gettext_lazy("Plan succeeded")
        FAILED = "failed", gettext_lazy("Plan failed")
        CANCELLED = "cancelled", gettext_lazy("Plan cancelled")
        PURGED = "purged", gettext_lazy("Plan purged")

    class Authority(models.TextChoices):
        PEOPLE = "people", gettext_lazy("Approved by people")
        ALLOWANCE = "allowance", gettext_lazy("Under an allowance")
        POLICY = "policy", gettext_lazy("With nobody asked")
        UNAPPROVED = "unapproved", gettext_lazy("Without approval")

    CONTENT = ("tool", "summary", "args", "comment", "traceparent")

    event = models.OneToOneField(Event, models.PROTECT, primary_key=True, related_name="+")
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="records")
    seq = models.PositiveIntegerField()
    at = models.DateTimeField()
    actor = models.CharField(max_length=128)
    outcome = models.CharField(max_length=16, choices=Outcome)
    reasons = models.TextField(blank=True, help_text="Of its triggers, with spaces between")
    version = models.PositiveIntegerField(null=True)
    step = models.CharField(max_length=140, blank=True)
    gate = models.PositiveBigIntegerField(null=True, help_text="Not a foreign key, because a purge deletes gates")
    digest = models.CharField(max_length=64, blank=True)
    via = models.CharField(max_length=7, blank=True, default="", help_text="Of a decision: the way that it counts as")
    vouchers = models.TextField(blank=True, default="", help_text="Of a decision, with spaces between")

    waited = models.FloatField(null=True, help_text="Of a decision: the seconds since its gate opened")
    authority = models.CharField(max_length=10, choices=Authority, blank=True, default="", help_text="Of an effect")
    approvers = models.TextField(blank=True, default="", help_text="Of an effect, sorted and with commas between")
    traceparent = models.CharField(max_length=55, blank=True, default="")
    tool = ProseField(blank=True)
    summary = ProseField(blank=True)
    args = CanonicalTextField(blank=True)
    comment = ProseField(blank=True)

    objects = RecordQuerySet.as_manager()

    # A search adds these.
    policy: int | None = None
    has_lapsed = False  # of an approval: it did not count in the end

    def __str__(self) -> str:
        return f"{self.outcome} by {self.actor}"

    @property
    def how(self) -> str:
        return AUTH_METHOD_WORDS.get(self.via, "")

    @property
    def has_own_words(self) -> bool:
        """Whether Plangate wrote its comment, or the start of it."""
        return self.actor == RUNTIME or self.outcome in ("refused", "unapproved", "revoked")

    @property
    def reason_labels(self) -> list[str]:
        return [str(Trigger.Reason(reason).label) for reason in self.reasons.split()]


class MeasureQuerySet(VisibleQuerySet["Measure"]):
    owner = "agent"  # which is in the index


class Measure(models.Model):
    """One plan's share of a figure. `audit.figures` says what `part` and `whole` count."""

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="measures")
    agent = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    day = models.DateField(help_text="When the plan was submitted, in UTC")
    figure = models.CharField(max_length=20)
    label = ProseField(blank=True)
    part = models.FloatField()
    whole = models.FloatField()

    objects = MeasureQuerySet.as_manager()

    class Meta:
        # It holds all that Insights adds up, in the order in which that is grouped.
        indexes = [models.Index(fields=["figure", "label", "day", "agent", "part", "whole"], name="measure_sums")]

    def __str__(self) -> str:
        return f"{self.figure}: {self.part} of {self.whole}"


class Counter(models.Model):
    """A total that only grows, for `/metrics`. It holds nothing that a purge would erase."""

    class Name(models.TextChoices):
        CALLS = "calls"
        DECISIONS = "decisions"

    key = models.CharField(max_length=64, unique=True, help_text="The hash of the next three")
    agents = CanonicalField(help_text="The name of the plans' agent, after those above it")
    name = models.CharField(max_length=10, choices=Name)
    labels = CanonicalField()
    count = models.PositiveBigIntegerField(default=0)
    seconds = models.FloatField(default=0)

    def __str__(self) -> str:
        return f"{self.count} {self.name}"


class ExportLease(models.Model):
    """Until its time, no other process sends this signal to the OpenTelemetry collector."""

    signal = models.CharField(max_length=6, primary_key=True)
    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"Lease on {self.signal}"
