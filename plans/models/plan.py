import uuid
from decimal import Decimal
from typing import Self

from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext_lazy

from accounts.models import User
from ledger.append import RUNTIME
from ledger.english import english
from ledger.fields import CanonicalField, ProseField
from plans.core.evaluation.binding import PLAN_BUDGET
from plans.core.policy.document import Policy
from plans.models.in_force import in_force
from plans.models.visibility import VisibleQuerySet, on_team, sees


class PlanQuerySet(VisibleQuerySet["Plan"]):
    plan, owner = "", "owner"

    def live(self) -> Self:
        return self.filter(ended_at=None, is_quiet=False)

    def of_work(self) -> Self:
        """Without those that only hold a standing allowance."""
        return self.exclude(kind=Plan.Kind.HOLDER)

    def under(self, agent: User | int) -> Self:
        """The agent's plans, and every plan below one of them."""
        return self.filter(Q(owner=agent) | Q(pk__in=Plan.objects.filter(above__owner=agent).values("pk")))


class Plan(models.Model):
    """One goal and all its versions. Its row is the lock for every change to it."""

    class State(models.TextChoices):
        IN_REVIEW = "in_review", gettext_lazy("In review")
        RUNNING = "running", gettext_lazy("Running")
        PAUSED = "paused", gettext_lazy("Paused")
        NEEDS_REPLAN = "needs_replan", gettext_lazy("Needs a replan")
        AWAITING_ACCEPTANCE = "awaiting_acceptance", gettext_lazy("Awaiting acceptance")
        SUCCEEDED = "succeeded", gettext_lazy("Succeeded")
        FAILED = "failed", gettext_lazy("Failed")
        CANCELLED = "cancelled", gettext_lazy("Cancelled")

    class Kind(models.TextChoices):
        PLAN = "plan"
        RUN = "run"  # its agent asks about one call at a time
        CALL = "call"  # one call that named no run
        HOLDER = "holder"  # no steps: the lock and the stream of a standing allowance

    FINAL = (State.SUCCEEDED, State.FAILED, State.CANCELLED)

    plan_id = models.CharField(max_length=128, unique=True)
    owner = models.ForeignKey(User, models.PROTECT, related_name="plans")
    kind = models.CharField(max_length=6, choices=Kind, default=Kind.PLAN)
    goal = ProseField()
    state = models.CharField(max_length=20, choices=State)
    active = models.ForeignKey("Version", models.PROTECT, null=True, related_name="+")
    proposal = models.ForeignKey("Version", models.PROTECT, null=True, related_name="+")
    version = models.PositiveIntegerField(null=True, help_text="The number of the active version")
    constraint_version = models.PositiveIntegerField(default=1)
    policy_version = models.PositiveIntegerField(help_text="The policy under which its bound steps were evaluated")
    paused_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    project = CanonicalField(null=True, help_text="A conversation's first folder. Empty if that cannot be a project")
    on_behalf_of = ProseField(blank=True, default="", help_text="The person for whom its agent acts")
    users_at_address = CanonicalField(default=list, help_text="Those who had that as their e-mail address then")
    closed = models.BooleanField(default=False)
    has_amendments = models.BooleanField(default=False)
    has_secrets = models.BooleanField(default=False)
    has_feedback = models.BooleanField(default=False)
    is_quiet = models.BooleanField(default=False, help_text="It is open, and has nothing to do until more is added")
    revision = models.BigIntegerField(default=0, help_text="Another number after each write to any of its rows")

    # Of a child plan. A purge takes away the step and the attempt.
    root = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    parent_step = models.ForeignKey("Step", models.SET_NULL, null=True, related_name="children")
    parent_attempt = models.OneToOneField("Attempt", models.SET_NULL, null=True, related_name="child")
    above = models.ManyToManyField("self", symmetrical=False, related_name="below")
    chain = CanonicalField(default=list, help_text="The names of the agents above it, the root's first")
    paused_above = models.BooleanField(default=False, help_text="A plan above is paused, or holds its step")

    budget = models.DecimalField(max_digits=30, decimal_places=9, null=True)
    spent = models.DecimalField(max_digits=30, decimal_places=9, default=Decimal(0))
    reserved = models.DecimalField(max_digits=30, decimal_places=9, default=Decimal(0))

    # Counts that spare each step a query in the common case that they are zero.
    running = models.PositiveIntegerField(default=0)
    open_triggers = models.PositiveIntegerField(default=0)
    added_constraints = models.PositiveIntegerField(default=0)
    message_count = models.PositiveIntegerField(default=0)
    child_count = models.PositiveIntegerField(default=0)
    live_allowances = models.PositiveIntegerField(default=0, help_text="Asked for or granted, and not ended")
    writes = models.PositiveIntegerField(default=0, help_text="Attempts at tools with effects")
    rejections = models.PositiveIntegerField(default=0, help_text="Calls that a person rejected or edited")

    reference_budget = models.BigIntegerField(default=PLAN_BUDGET, help_text="What its references may still copy")

    created_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    moved_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    purged_at = models.DateTimeField(null=True, help_text="Since then it has no steps or gates, and blank versions")
    due_at = models.DateTimeField(null=True, help_text="The deadline, until it has been acted on")

    objects = PlanQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["state", "moved_at"], name="plan_by_state"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="plan_due"),
            models.Index(fields=["policy_version"], condition=Q(ended_at=None, is_quiet=False), name="plan_live"),
            models.Index(fields=["owner"], condition=Q(ended_at=None, is_quiet=False), name="plan_live_by_owner"),
            models.Index(fields=["owner"], condition=Q(child_count__gt=0), name="plan_delegating"),
            models.Index(fields=["policy_version"], condition=Q(live_allowances__gt=0), name="plan_allowing"),
            models.Index(fields=["owner"], condition=Q(kind="holder", ended_at=None), name="plan_holding"),
        ]

    def __str__(self) -> str:
        return self.plan_id

    def get_absolute_url(self) -> str:
        return reverse("plan", args=[self.plan_id])

    def is_visible_to(self, user: User, policy: Policy | None = None) -> bool:
        if user.pk == self.owner_id or user.is_admin:
            return True
        policy = policy or in_force().policy
        return not (policy.has_teams or user.is_agent) or sees(user, self.agents, policy)

    def has_on_team(self, user: User, policy: Policy) -> bool:
        """Others may read it as a child, or be asked at one of its gates. They are no "any reviewer" here."""
        return not (policy.has_teams or user.is_agent) or on_team(user, self.agents, policy)

    def is_steered_by(self, user: User, policy: Policy) -> bool:
        return user.pk == self.owner_id or (user.is_reviewer and self.has_on_team(user, policy))

    def require_team(self, user: User, policy: Policy, action: str) -> None:
        if not self.is_steered_by(user, policy):
            raise PermissionDenied(
                english("This plan is another team's, so you may not {action!s}.").format(action=action)
            )

    @property
    def agents(self) -> list[str]:
        """The name of its agent, after those of the agents above it."""
        return [*self.chain, self.owner.name]

    @property
    def is_run(self) -> bool:
        """A lone call is a run of one."""
        return self.kind in (self.Kind.RUN, self.Kind.CALL)

    @property
    def is_holder(self) -> bool:
        return self.kind == self.Kind.HOLDER

    @property
    def is_lone_call(self) -> bool:
        return self.kind == self.Kind.CALL

    @property
    def is_in_tree(self) -> bool:
        return bool(self.root_id or self.child_count)

    def tree(self) -> PlanQuerySet:
        """Its root and every plan below that."""
        root = self.root_id or self.pk
        return Plan.objects.filter(Q(pk=root) | Q(root=root))

    def subtree(self) -> PlanQuerySet:
        return Plan.objects.filter(Q(pk=self.pk) | Q(pk__in=self.below.values("pk")))

    @property
    def is_paused(self) -> bool:
        return bool(self.paused_by_id or self.paused_above)

    @property
    def has_ended(self) -> bool:
        return self.state in self.FINAL

    @property
    def is_paused_by_restore(self) -> bool:
        """The runtime pauses a plan for no other reason: see `plans.runtime.actions.restore_backup`."""
        return self.paused_by is not None and self.paused_by.name == RUNTIME


class Version(models.Model):
    """An immutable document. Its id is random, so that caches can trust it even after a rollback."""

    class State(models.TextChoices):
        IN_REVIEW = "in_review", gettext_lazy("In review")
        ACTIVE = "active", gettext_lazy("Active")
        REPLACED = "replaced", gettext_lazy("Replaced")
        REJECTED = "rejected", gettext_lazy("Rejected")
        SUPERSEDED = "superseded", gettext_lazy("Superseded")

    class Kind(models.TextChoices):
        PLAN = "plan"
        ADDITION = "addition"
        EDIT = "edit"
        AMENDMENT = "amendment"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    base = models.PositiveIntegerField(null=True)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.PLAN)
    state = models.CharField(max_length=10, choices=State)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    writer = models.ForeignKey(User, models.PROTECT, related_name="+", help_text="The author, looking through edits")
    why = ProseField(blank=True)
    resolves = CanonicalField(default=list)
    document = CanonicalField(null=True, help_text="None if it is stored as a patch. Read it through `graph_of`")
    patch = CanonicalField(null=True, help_text="What an addition or an edit does to its base")
    amendment = CanonicalField(null=True, help_text="What it changed, as `core.evaluation.amendment.Changes`")
    durations = CanonicalField(default=dict, help_text="The tools' median seconds when it was proposed")
    warnings = CanonicalField(default=list)
    diff = CanonicalField(help_text="Against the version that was active: at publication, or else when proposed")
    committed = models.DecimalField(max_digits=30, decimal_places=9, help_text="Spent or reserved when it was proposed")
    planned = models.DecimalField(
        max_digits=30, decimal_places=9, help_text="One attempt at each step still to run then"
    )
    last_states = CanonicalField(null=True, help_text="Its steps' states when it was replaced, unless by an addition")
    created_at = models.DateTimeField()
    published_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["plan", "number"], name="one_version_per_number"),
            models.UniqueConstraint(fields=["plan"], condition=Q(state="active"), name="one_active_version"),
            models.UniqueConstraint(fields=["plan"], condition=Q(state="in_review"), name="one_version_in_review"),
        ]

    def __str__(self) -> str:
        return f"v{self.number}"


class TriggerQuerySet(models.QuerySet["Trigger"]):
    def open(self) -> Self:
        return self.filter(resolved_by=None, withdrawn_at=None)


class Trigger(models.Model):
    """An observed reason to replan. Its scope is derived, by `plans.runtime.state.triggers`."""

    class Reason(models.TextChoices):
        STEP_FAILED = "step_failed", gettext_lazy("Step failed")
        CONTRACT_FAILED = "contract_failed", gettext_lazy("Contract failed")
        STALE_INPUT = "stale_input", gettext_lazy("Stale input")
        TOOL_UNAVAILABLE = "tool_unavailable", gettext_lazy("Tool unavailable")
        ASSUMPTION_FALSIFIED = "assumption_falsified", gettext_lazy("Assumption falsified")
        NEW_INFORMATION = "new_information", gettext_lazy("New information")
        BUDGET_EXHAUSTED = "budget_exhausted", gettext_lazy("Budget exhausted")
        CONSTRAINT_CHANGED = "constraint_changed", gettext_lazy("Constraint changed")
        GOAL_CHANGED = "goal_changed", gettext_lazy("Goal changed")
        AUTHORIZATION_REVOKED = "authorization_revoked", gettext_lazy("Authorization revoked")
        REJECTED = "rejected", gettext_lazy("Earlier rejection")

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="triggers")
    reason = models.CharField(max_length=24, choices=Reason)
    evidence = CanonicalField(null=True)
    steps = CanonicalField(default=list)
    assumptions = CanonicalField(default=list)
    version = models.PositiveIntegerField(null=True)
    raised_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", help_text="None: the runtime")
    raised_at = models.DateTimeField()
    resolved_by = models.ForeignKey(Version, models.PROTECT, null=True, related_name="resolved")
    withdrawn_at = models.DateTimeField(null=True)

    objects = TriggerQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.reason} #{self.pk}"

    def is_a_hold_on(self, plan: Plan) -> bool:
        """Whether a person raised it, who is not the plan's own agent."""
        return self.raised_by_id not in (None, plan.owner_id)


class Constraint(models.Model):
    """A constraint added in mid-run. It stands outside the documents, so that no version can remove it."""

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="constraints")
    rule = CanonicalField()
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField()
    lifted_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    lifted_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return str(self.rule.get("id", self.pk))
