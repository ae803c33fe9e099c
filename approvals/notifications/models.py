"""What is to be told, and to whom. Rows point at plans and gates, and hold no plan text and no credential."""

import uuid
from datetime import datetime
from typing import Self

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy

from accounts.models import User
from ledger.fields import CanonicalField
from plans.models import Gate, Plan


class Topic(models.TextChoices):
    """What a person can ask to hear of."""

    OPENED = "opened", gettext_lazy("A gate opens")
    ESCALATED = "escalated", gettext_lazy("A gate escalates")
    EXPIRING = "expiring", gettext_lazy("A gate is about to expire")
    UNATTENDED = "unattended", gettext_lazy("Those present cannot meet a gate")
    STUCK = "stuck", gettext_lazy("A plan is stuck")


class Subscription(models.Model):
    """A person's choice of e-mail. Someone who wants none has no row."""

    person = models.OneToOneField(User, models.CASCADE, related_name="+")
    address = models.EmailField()
    topics = CanonicalField()

    def __str__(self) -> str:
        return f"E-mail to {self.person}"


class Batch(models.Model):
    """The notices of one plan that go out as one message. A test is a batch with no plan."""

    plan = models.ForeignKey(Plan, models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"Batch {self.pk}"


class Notice(models.Model):
    """One thing that happened, whoever comes to hear of it."""

    class Type(models.TextChoices):
        OPENED = "gate.opened", gettext_lazy("Opened")
        REOPENED = "gate.reopened", gettext_lazy("Reopened")
        CHANGED = "gate.changed", gettext_lazy("Terms changed")
        ESCALATED = "gate.escalated", gettext_lazy("Escalated")
        EXPIRING = "gate.expiring", gettext_lazy("About to expire")
        UNATTENDED = "gate.unattended", gettext_lazy("Too few people are present")
        DECIDED = "gate.decided", gettext_lazy("Decided")
        CLOSED = "gate.closed", gettext_lazy("Closed")
        STUCK = "plan.stuck", gettext_lazy("Stuck")

    type = models.CharField(max_length=20, choices=Type)
    plan = models.ForeignKey(Plan, models.CASCADE, related_name="+")
    gate = models.ForeignKey(Gate, models.CASCADE, null=True, related_name="+")
    stalled_at = models.DateTimeField(null=True, help_text="When a stuck plan last moved")
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, related_name="notices")
    created_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["gate"], condition=Q(type="gate.expiring"), name="one_warning_per_gate"),
            models.UniqueConstraint(fields=["gate"], condition=Q(type="gate.unattended"), name="one_unattended_notice"),
            models.UniqueConstraint(fields=["plan", "stalled_at"], name="one_notice_per_stall"),
        ]

    def __str__(self) -> str:
        return self.type

    @property
    def topic(self) -> Topic:
        # A gate that reopens or needs other approvers is new to those who must now decide it.
        name = self.type.partition(".")[2]
        return Topic(name) if name in Topic.values else Topic.OPENED


class Post(models.Model):
    """A gate's own message in a Slack channel, which is kept up to date."""

    plan = models.ForeignKey(Plan, models.CASCADE, related_name="+")
    gate = models.ForeignKey(
        Gate, models.SET_NULL, null=True, related_name="+", db_index=False, help_text="None: purged, and to be deleted"
    )
    channel = models.CharField(max_length=32, db_index=True)
    ts = models.CharField(max_length=32, blank=True, help_text="Slack's id for it, once it is posted")
    created_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["gate", "channel"], name="one_post_per_channel")]

    def __str__(self) -> str:
        return f"Gate {self.gate_id} in {self.channel}"


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def due(self, now: datetime) -> Self:
        return self.filter(due_at__lte=now)

    def failing(self) -> Self:
        """Those whose last attempt failed, whether or not another is to come."""
        return self.exclude(error="")


class Delivery(models.Model):
    """One batch on its way to one receiver. Its id goes with every attempt, so that a repeat can be known."""

    class State(models.TextChoices):
        WAITING = "waiting"
        SENDING = "sending"
        SENT = "sent"
        FAILED = "failed"
        DROPPED = "dropped"  # nothing was left to tell, or nobody to tell it to

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="deliveries", db_index=False)
    receiver = models.CharField(max_length=32)
    post = models.ForeignKey(Post, models.CASCADE, null=True, related_name="+", help_text="If it carries only that")
    line = models.CharField(max_length=32, help_text="Shared by the receivers that are behind one server")
    state = models.CharField(max_length=7, choices=State, default=State.WAITING)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True, help_text="Why the last attempt failed")
    tried_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True, help_text="The next attempt, or when the one under way counts as lost")

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [
            models.UniqueConstraint(fields=["batch", "post"], name="one_delivery_per_post"),
            models.UniqueConstraint(
                fields=["batch", "receiver"], condition=Q(post=None), name="one_delivery_per_receiver"
            ),
        ]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="delivery_due"),
            models.Index(fields=["receiver", "batch"], name="delivery_by_receiver"),
        ]

    def __str__(self) -> str:
        return f"Delivery {self.pk}"


class SilenceQuerySet(models.QuerySet["Silence"]):
    def switched_off(self) -> set[str]:
        return set(self.filter(until=None).values_list("line", flat=True))


class Silence(models.Model):
    """A line whose receiver has asked to be sent nothing."""

    line = models.CharField(max_length=32, primary_key=True)
    until = models.DateTimeField(null=True, help_text="None: until an admin gets a message through")

    objects = SilenceQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Silence on {self.line}"
