from decimal import Decimal
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Coalesce
from django.utils.translation import gettext_lazy

from accounts.models import Role, User
from ledger.fields import CanonicalField, ProseField
from plans.models.halt import Halt
from plans.models.plan import Plan
from plans.models.visibility import VisibleQuerySet


class StepQuerySet(VisibleQuerySet["Step"]):
    def planned(self) -> Self:
        """Without the steps that undo effects."""
        # Given `undoes IS NULL`, SQLite would pick that column's unique index, and read every plan's steps.
        return self.exclude(undoes__isnull=False)

    def current(self) -> Self:
        """The rows of the active version."""
        return self.planned().filter(until=None)

    def in_version(self, number: int) -> Self:
        return self.planned().filter(Q(until=None) | Q(until__gt=number), since__lte=number)

    def unstopped(self) -> Self:
        """Without those whose agent, or one above it, is halted or may no longer run plans."""
        leads = Plan.objects.filter(below=OuterRef(OuterRef("plan"))).values("owner")
        in_chain = Q(agent=None) | Q(agent=OuterRef("plan__owner")) | Q(agent__in=leads)
        lead = Coalesce(OuterRef("plan__root__owner"), OuterRef("plan__owner"))
        halts = Halt.objects.filter(in_chain, Q(lead=None) | Q(lead=lead))
        stopped = User.objects.filter(Q(is_active=False) | Q(role=Role.VIEWER))
        above = Plan.objects.filter(below=OuterRef("plan"), owner__in=stopped)
        going = self.filter(~Exists(halts), Q(plan__root=None) | ~Exists(above), plan__owner__is_active=True)
        return going.exclude(plan__owner__role=Role.VIEWER)

    def startable(self) -> Self:
        unpaused = Q(plan__paused_by=None, plan__paused_above=False) | Q(undoes__isnull=False)
        return self.unstopped().filter(unpaused, state=Step.State.READY, held=False)


class Step(models.Model):
    """The progress of a step. A kept step keeps its row across versions; any other gets a new one."""

    class State(models.TextChoices):
        PENDING = "pending", gettext_lazy("Pending")
        WAITING_APPROVAL = "waiting_approval", gettext_lazy("Needs approval")
        READY = "ready", gettext_lazy("Ready")
        RUNNING = "running", gettext_lazy("Running")
        WAITING = "waiting", gettext_lazy("Waiting")
        IN_DOUBT = "in_doubt", gettext_lazy("In doubt")
        SUCCEEDED = "succeeded", gettext_lazy("Succeeded")
        FAILED = "failed", gettext_lazy("Failed")
        SKIPPED = "skipped", gettext_lazy("Skipped")
        CANCELLED = "cancelled", gettext_lazy("Cancelled")

    UNCLAIMED = (State.WAITING_APPROVAL, State.READY)
    UNSTARTED = (State.PENDING, *UNCLAIMED)
    ENDED = (State.SUCCEEDED, State.FAILED, State.SKIPPED, State.CANCELLED)

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="steps", db_index=False)
    step_id = models.CharField(max_length=140)
    since = models.PositiveIntegerField(help_text="The version that brought this row")
    until = models.PositiveIntegerField(null=True, help_text="The version that dropped it")
    writer = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    undoes = models.OneToOneField("Effect", models.PROTECT, null=True, related_name="undo_step")
    state = models.CharField(max_length=16, choices=State, default=State.PENDING)

    held = models.BooleanField(default=False, help_text="By an open trigger, or by a version in review")
    awaits = models.CharField(
        max_length=128, blank=True, help_text="One unfinished dependency. No other's success can let it start"
    )
    looking_up = models.BooleanField(default=False, help_text="Bound, but for its context")
    due_at = models.DateTimeField(null=True, help_text="When to retry it, look at it again, or look its context up")
    is_call = models.BooleanField(default=False, help_text="Its agent asked about it by itself: see `Call`")
    workspace = CanonicalField(null=True, help_text="Where its agent said that it would make that call")

    # The bound call
    alternative = models.BooleanField(default=False)
    preview = CanonicalField(null=True)
    digest = models.CharField(max_length=64, blank=True)
    call = models.CharField(max_length=64, blank=True)
    tool = ProseField(blank=True)
    context_policy = models.PositiveIntegerField(
        default=0, help_text="The policy under which its context was looked up"
    )
    missing = CanonicalField(default=list)
    edits = CanonicalField(default=dict, help_text="Who edited each argument")
    by_worker = models.BooleanField(default=False)
    delegate = models.CharField(max_length=128, blank=True, help_text="Who claims it in place of the plan's agent")
    resources = CanonicalField(default=list)
    cost = models.DecimalField(
        max_digits=30, decimal_places=9, default=Decimal(0), help_text="What an attempt reserves"
    )
    rank = models.FloatField(default=0)
    gate = models.ForeignKey("Gate", models.PROTECT, null=True, related_name="+", help_text="The gate on the call")
    allowance = models.ForeignKey(
        "Allowance", models.SET_NULL, null=True, related_name="steps", db_index=False, help_text="In place of a gate"
    )
    allowance_requires = CanonicalField(null=True, help_text="The requirements that its allowance meets")
    line_cover = CanonicalField(null=True, help_text="Each command's allowance, if no one covers its whole line")
    is_asked_afresh = models.BooleanField(default=False, help_text="So no allowance covers it")

    attempts = models.PositiveIntegerField(default=0)
    tries = models.PositiveIntegerField(default=0, help_text="The attempts that count toward max_attempts")
    artifact = models.ForeignKey("Artifact", models.PROTECT, null=True, related_name="+", help_text="What others see")
    failure = CanonicalField(null=True)
    ended_at = models.DateTimeField(null=True)

    objects = StepQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["plan", "step_id"], condition=Q(until=None, undoes=None), name="one_current_step"
            )
        ]
        indexes = [
            models.Index(fields=["plan", "state", "-rank", "id"], name="step_by_state"),
            models.Index(fields=["plan", "step_id"], name="step_by_id"),
            models.Index(fields=["plan", "call"], name="step_by_call"),
            models.Index(fields=["state", "by_worker", "plan"], name="step_to_claim"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="step_due"),
            models.Index(fields=["plan", "due_at", "id"], condition=Q(due_at__isnull=False), name="step_due_in_plan"),
            models.Index(fields=["allowance", "state"], condition=Q(allowance__isnull=False), name="step_allowed"),
        ]

    def __str__(self) -> str:
        return self.step_id

    @property
    def has_ended(self) -> bool:
        return self.state in self.ENDED

    @property
    def standing(self) -> str:
        """Its state as `plans.core.plan.joins` knows it."""
        return standing(self.state, self.artifact_id)

    @property
    def field(self) -> str:
        """The field of its contract that holds the call."""
        return "alternative" if self.alternative else "args"


def standing(state: str, artifact_id: int | None) -> str:
    return "partial" if state == Step.State.FAILED and artifact_id else state
