"""Attempts, and what they hold and leave behind."""

from typing import Any, Self

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_lazy

from accounts.models import Token, User
from ledger.fields import CanonicalField, ProseField
from plans.models.plan import Plan
from plans.models.step import Step
from plans.models.visibility import VisibleQuerySet


class Source(models.TextChoices):
    PLANGATE = "plangate", gettext_lazy("Run by Plangate")
    AGENT = "agent", gettext_lazy("Reported by the agent")
    PERSON = "person", gettext_lazy("Stated by a person")


class AttemptQuerySet(VisibleQuerySet["Attempt"]):
    owner = "agent"  # the same user as the plan's owner, without a join

    def claimed_with_revoked_token(self) -> Self:
        """Of steps that delegate. Where the token is not known, any that the delegate has lost since counts."""
        lost = Token.objects.filter(user__name=OuterRef("step__delegate"), revoked_at__gte=OuterRef("started_at"))
        return self.filter(Q(token__revoked_at__isnull=False) | (Q(token=None) & Exists(lost)))


class Attempt(models.Model):
    class State(models.TextChoices):
        RUNNING = "running", gettext_lazy("Running")
        SUCCEEDED = "succeeded", gettext_lazy("Succeeded")
        FAILED = "failed", gettext_lazy("Failed")
        FENCED = "fenced", gettext_lazy("Fenced")

    class Outcome(models.TextChoices):
        """What is known of the call in the outside world."""

        UNKNOWN = "unknown"
        HAPPENED = "happened"
        NOTHING = "nothing"
        RETRIED = "retried", "A retry with the same key carries its doubt"

    COUNTED = (Outcome.UNKNOWN, Outcome.HAPPENED)

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="attempts", db_index=False)
    agent = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    step = models.ForeignKey(Step, models.PROTECT, related_name="+", db_index=False)
    version = models.PositiveIntegerField()
    number = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.UNKNOWN)
    inherits_doubt = models.BooleanField(default=False)

    preview = CanonicalField()
    digest = models.CharField(max_length=64)
    call = models.CharField(max_length=64)
    tool = ProseField(blank=True)
    idempotency_key = models.CharField(max_length=64)
    gate = models.ForeignKey("Gate", models.PROTECT, null=True, related_name="+", help_text="Its approval")
    allowance = models.ForeignKey("Allowance", models.SET_NULL, null=True, related_name="attempts", db_index=False)
    allowance_requires = CanonicalField(null=True, help_text="The requirements that its allowance met")
    line_cover = CanonicalField(null=True, help_text="Each command's allowance, if no one covered its whole line")
    allowed_by = CanonicalField(null=True, help_text="The names of those who approved its allowance")
    token = models.ForeignKey(
        Token, models.PROTECT, null=True, related_name="+", db_index=False, help_text="That claimed it, if it delegates"
    )
    has_effects = models.BooleanField()
    idempotent = models.BooleanField()
    by_worker = models.BooleanField()
    holds_slots = models.BooleanField()

    cost = models.DecimalField(max_digits=30, decimal_places=9, help_text="Reserved while it runs, then charged")
    failure = CanonicalField(null=True)
    result = models.CharField(max_length=64, blank=True, help_text="The hash of the result that it reported")

    lease = models.FloatField(null=True)
    started_at = models.DateTimeField()
    timeout_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True, help_text="Its timeout or the end of its lease, while it is out")
    ended_at = models.DateTimeField(null=True)

    objects = AttemptQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["step", "number"], name="one_attempt_per_number"),
            models.UniqueConstraint(fields=["step"], condition=Q(state="running"), name="one_live_attempt"),
        ]
        indexes = [
            models.Index(fields=["plan", "id"], name="attempt_by_plan"),
            models.Index(fields=["plan", "call"], name="attempt_by_call"),
            models.Index(fields=["agent", "id"], name="attempt_by_agent"),
            # Partial, or SQLite would look through all of a tool's calls to find those of one plan.
            models.Index(fields=["tool", "-id"], condition=Q(state="succeeded"), name="attempt_by_tool"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="attempt_due"),
            models.Index(fields=["allowance"], condition=Q(allowance__isnull=False), name="attempt_allowed"),
        ]

    def __str__(self) -> str:
        return f"v{self.version} / {self.step_name} / #{self.number}"

    @property
    def step_name(self) -> str:
        return str(self.preview["step_id"])

    @property
    def delegate(self) -> str:
        """The agent that claimed it, if its step delegates."""
        return str(self.preview.get("delegate", ""))

    @property
    def source(self) -> Source:
        return Source.PLANGATE if self.by_worker else Source.AGENT

    @property
    def is_doubtful(self) -> bool:
        """Whether it may have had an effect. A live attempt may have, too."""
        return self.has_effects and self.outcome == self.Outcome.UNKNOWN


class Artifact(models.Model):
    """An output as it arrived. Other steps see it only once it is their dependency's `Step.artifact`."""

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="artifacts")
    attempt = models.ForeignKey(Attempt, models.PROTECT, related_name="artifacts")
    step_id = models.CharField(max_length=140)
    version = models.PositiveIntegerField()
    name = ProseField()
    output = CanonicalField(null=True)
    hash = models.CharField(max_length=64)
    inputs = CanonicalField(default=dict)
    source = models.CharField(max_length=10, choices=Source)
    as_of = models.DateTimeField()
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.name}@v{self.version}"


class Checkpoint(models.Model):
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="checkpoints")
    step = models.ForeignKey(Step, models.PROTECT, related_name="checkpoints")
    artifact = models.ForeignKey(Artifact, models.PROTECT, related_name="checkpoints")
    version = models.PositiveIntegerField()
    name = ProseField(blank=True)
    passed = models.BooleanField(null=True, help_text="Unknown while it waits for a person")
    issues = CanonicalField(default=list)
    suggested_action = ProseField(blank=True)
    checked_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name or f"Checkpoint of {self.step}"


class Effect(models.Model):
    """A call that changed the outside world."""

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="effects", db_index=False)
    attempt = models.OneToOneField(Attempt, models.PROTECT, related_name="effect")
    artifact = models.ForeignKey(Artifact, models.PROTECT, related_name="+")
    step_id = models.CharField(max_length=140)
    idempotency_key = models.CharField(max_length=64)
    receipt = CanonicalField(null=True)
    undo = CanonicalField(null=True, help_text="Its bound `compensate` call, or the `error` in binding it")
    created_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["plan", "step_id"], name="effect_by_step")]

    def __str__(self) -> str:
        return f"Effect of {self.step_id}"

    def as_json(self) -> dict[str, Any]:
        call = self.attempt.preview
        return {
            "step_id": self.step_id,
            "version": self.attempt.version,
            "tool": call["tool"],
            "args": call["args"],
            "receipt": self.receipt,
            "source": self.artifact.source,
        }


class Subject(models.Model):
    """One thing that a call with effects was about: see `plans.core.evaluation.subjects`."""

    key = models.CharField(max_length=24, help_text="A hash of the value")
    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="subjects")

    class Meta:
        indexes = [models.Index(fields=["key", "attempt"], name="subject_by_key")]

    def __str__(self) -> str:
        return self.key


class Slot(models.Model):
    """One unit of a resource, while an attempt holds it."""

    resource = models.CharField(max_length=64, help_text="The hash of its name, which may be any text")
    number = models.PositiveIntegerField()
    attempt = models.ForeignKey(Attempt, models.PROTECT, related_name="slots")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["resource", "number"], name="one_holder_per_slot")]

    def __str__(self) -> str:
        return f"Slot {self.number} of {self.resource}"


class Tally(models.Model):
    """One call in a rule's running total. A cache of attempts: see `plans.runtime.state.totals`."""

    series = models.CharField(max_length=64)
    per = models.CharField(max_length=64)
    attempt = models.ForeignKey(Attempt, models.SET_NULL, null=True, related_name="+", help_text="None once purged")
    at = models.DateTimeField()
    # Text, because SQLite would round a decimal column.
    amount = models.TextField()
    running = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["series", "attempt"], name="one_tally_per_attempt")]
        indexes = [models.Index(fields=["series", "per", "at", "id"], name="tally_by_time")]

    def __str__(self) -> str:
        return f"{self.amount} of {self.running}"
