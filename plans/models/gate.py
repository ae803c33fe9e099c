from datetime import datetime, timedelta
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext_lazy

from accounts.models import Passkey, User
from ledger.fields import CanonicalField, ProseField
from plans.core.evaluation.allowance_terms import Outside
from plans.core.evaluation.quorum import AUTH_METHOD_WORDS, Requirement, levels
from plans.models.attempt import Attempt
from plans.models.plan import Plan
from plans.models.step import Step
from plans.models.visibility import VisibleQuerySet, invited


class GateQuerySet(VisibleQuerySet["Gate"]):
    def visible_to(self, user: User) -> Self:
        """Also the gates at which a rule asks for one of their groups, though the plan does not exist for them."""
        seen = self._in_plans_seen_by(user)
        return self.filter(seen | invited(user)) if seen else self.all()

    def open(self) -> Self:
        return self.filter(state=Gate.State.OPEN)


class Gate(models.Model):
    """Anything that waits for a person. Its preview never changes: other values get another gate."""

    class Kind(models.TextChoices):
        REVIEW = "review", gettext_lazy("Plan review")
        STEP = "step", gettext_lazy("Approval")
        CHECKPOINT = "checkpoint", gettext_lazy("Checkpoint")
        QUESTION = "question", gettext_lazy("Question")
        IN_DOUBT = "in_doubt", gettext_lazy("In doubt")
        ACCEPTANCE = "acceptance", gettext_lazy("Acceptance")
        ALLOWANCE = "allowance", gettext_lazy("Allowance")
        UNAPPROVED = "unapproved", gettext_lazy("Made without approval")

    class State(models.TextChoices):
        OPEN = "open", gettext_lazy("Open")
        APPROVED = "approved", gettext_lazy("Approved")
        REJECTED = "rejected", gettext_lazy("Rejected")
        EXPIRED = "expired", gettext_lazy("Expired")
        VOID = "void", gettext_lazy("Void")

    class Flag(models.TextChoices):
        RAN_BEFORE = "ran_before", gettext_lazy("Already ran once")
        REPEAT = "repeat", gettext_lazy("Same call as another step")
        REJECTED_BEFORE = "rejected_before", gettext_lazy("Rejected before")
        SESSION_LOST = "session_lost", gettext_lazy("Session lost")
        ON_HOLD = "on_hold", gettext_lazy("On hold")

    WITH_A_CALL = (Kind.STEP, Kind.IN_DOUBT, Kind.UNAPPROVED)  # as their preview
    ABOUT_THE_PAST = (Kind.IN_DOUBT, Kind.UNAPPROVED)  # so neither time nor the end of their plan closes them

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="gates", db_index=False)
    version = models.PositiveIntegerField()
    step = models.ForeignKey(Step, models.PROTECT, null=True, related_name="gates")
    attempt = models.ForeignKey(Attempt, models.PROTECT, null=True, related_name="doubts")
    kind = models.CharField(max_length=10, choices=Kind)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)

    preview = CanonicalField()
    digest = models.CharField(max_length=64)
    call = models.CharField(max_length=64, blank=True)
    summary = ProseField()
    risk = models.CharField(max_length=5)
    shown = CanonicalField(default=list, help_text="The policy's `show`, as {label, value} or {label, error}")
    critical = models.BooleanField(default=False, help_text="Its step was on the critical path when it opened")

    flags = CanonicalField(default=list, help_text="All but on_hold, which is derived")
    requires = CanonicalField()
    invited = CanonicalField(default=list, help_text="The groups that its rules ask, who see it from any team")
    authors = CanonicalField(help_text="The users for whom a decision would be self-approval")
    outside = CanonicalField(default=list, help_text="Why each allowance for its tool does not cover the call")
    edited = models.BooleanField(default=False)
    revoked = models.BooleanField(default=False)
    replaced_by = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="+", db_index=False, help_text="An allowance that made it void"
    )
    note = ProseField(blank=True, help_text="Why it was voided or reopened")

    opened_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True, help_text="Its next escalation, or its expiry")
    closed_at = models.DateTimeField(null=True)

    objects = GateQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["step", "kind"], condition=Q(state="open"), name="one_open_gate_per_kind")
        ]
        indexes = [
            models.Index(fields=["plan", "state", "call"], name="gate_by_plan"),
            models.Index(fields=["state", "expires_at"], name="gate_by_state"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="gate_due"),
        ]

    def __str__(self) -> str:
        return self.summary

    def get_absolute_url(self) -> str:
        return reverse("gate", args=[self.pk])

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN

    @property
    def is_counted(self) -> bool:
        """Whether its approvals have yet to be counted: it is open, or an allowance that may still cover a call."""
        return self.is_open or (self.kind == self.Kind.ALLOWANCE and self.due_at is not None)

    @property
    def counted_approvals(self) -> list["Decision"]:
        return [made for made in self.decisions.all() if made.decision == Decision.Choice.APPROVE and not made.lapsed]

    @property
    def requirements(self) -> list[Requirement]:
        return [Requirement(**fields) for fields in self.requires]

    @property
    def escalations(self) -> list[tuple[datetime, str]]:
        """When it escalates, and to which group, the earliest first."""
        return [(self.opened_at + timedelta(seconds=after), group) for after, group in levels(self.requirements)]

    @property
    def not_covered(self) -> list[dict[str, Any]]:
        return [each | {"why": str(Outside(each["code"], each["about"]))} for each in self.outside]

    @property
    def all_flags(self) -> list[str]:
        step = self.step if self.state in (self.State.OPEN, self.State.APPROVED) else None
        on_hold = step and not step.has_ended and not step.undoes_id and (step.held or self.plan.is_paused)
        return [*self.flags, *([self.Flag.ON_HOLD.value] if on_hold else [])]

    def age(self, now: datetime) -> float:
        return (now - self.opened_at).total_seconds()


class Decision(models.Model):
    class Choice(models.TextChoices):
        APPROVE = "approve"
        REJECT = "reject"
        KEEP = "keep"

    gate = models.ForeignKey(Gate, models.PROTECT, related_name="decisions", db_index=False)
    person = models.ForeignKey(User, models.PROTECT, related_name="decisions")
    decision = models.CharField(max_length=7, choices=Choice)
    comment = ProseField(blank=True)
    via = models.CharField(max_length=7, blank=True, default="", help_text="Blank if 0.1.0 stored it")
    passkey = models.ForeignKey(
        Passkey, models.PROTECT, null=True, related_name="+", db_index=False, help_text="If it was confirmed by then"
    )
    vouchers = CanonicalField(default=list, help_text="Who else was behind the token or the sign-in")
    decided_at = models.DateTimeField()
    message_count = models.PositiveIntegerField(default=0, help_text="How many messages its plan had by then")
    lapsed = models.BooleanField(default=False, help_text="It did not count when its gate was last counted")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["gate", "person"], name="one_decision_per_person")]

    def __str__(self) -> str:
        return f"{self.person}: {self.decision}"

    @property
    def auth_method(self) -> str:
        """What it counts as now. A passkey that was not confirmed, or has been removed, is no better than the page."""
        if self.via == "chat" and not ((linked_at := self.person.chat_linked_at) and linked_at <= self.decided_at):
            return "unlinked chat"  # which no rule accepts
        return "page" if self.via == "passkey" and not (self.passkey and self.passkey.counts) else self.via

    @property
    def how(self) -> str:
        return AUTH_METHOD_WORDS.get(self.via, "")
