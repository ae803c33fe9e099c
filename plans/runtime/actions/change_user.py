"""What a change to a user does to plans: their approvals are counted again, and their own plans stop or go on."""

import secrets
from contextlib import suppress

from django.db.models import Q
from django.utils import timezone

from accounts.models import Token, User
from ledger.english import english
from plans.core.plan.results import Failure, Result
from plans.errors import Conflict
from plans.models import Allowance, Attempt, Decision, Plan, Step
from plans.runtime.actions.report_result import finish
from plans.runtime.transaction import catch_up
from plans.wakeups import topics
from plans.wakeups.bus import wake
from plans.wakeups.ready_steps import wake_claimers_of

_TOKEN_REVOKED = Result(
    status="failed",
    failure=Failure(
        kind="error", code="token_revoked", message=english("The token that claimed this step has been revoked.")
    ),
)


def mark_approvals(user: User, **_: object) -> None:
    """Receives `accounts.signals.changing`, in its transaction, so that not even a crash can lose the recount."""
    steps = Step.objects.filter(_approved_by(user), state__in=Step.UNCLAIMED)
    # In order, which puts a root before its tree, and no other lock: a change may be waiting for its agent.
    concerned = Q(pk__in=steps.values("plan")) | Q(pk__in=steps.values("plan__root"))
    plans = Plan.objects.filter(concerned).order_by("pk").select_for_update(no_key=True)
    plan_pks = list(plans.values_list("pk", flat=True))
    Plan.objects.filter(pk__in=plan_pks).update(revision=secrets.randbits(63))
    steps.filter(plan__in=plan_pks).update(due_at=timezone.now())
    wake_claimers_of(Step.objects.filter(plan__in=Plan.objects.under(user)))
    wake(topics.user(user.pk))


def recount(user: User, **_: object) -> None:
    """Receives `accounts.signals.changed`."""
    due = Step.objects.filter(_approved_by(user), state__in=Step.UNCLAIMED, due_at__isnull=False)
    for plan_pk in set(due.values_list("plan__pk", flat=True)):
        catch_up(plan_pk)


def follow_revocation(token: Token, **_: object) -> None:
    """Receives `accounts.signals.token_revoked`. It ends the token's waits, and the plans of its sub-agents."""
    wake(topics.user(token.user_id))
    delegated = Attempt.objects.filter(state=Attempt.State.RUNNING, due_at__isnull=False).exclude(step__delegate="")
    for attempt in delegated.claimed_with_revoked_token().order_by("pk"):
        with suppress(Conflict):  # it has ended since, perhaps with a step above it
            finish(attempt, None, _TOKEN_REVOKED)


def _approved_by(user: User) -> Q:
    """The steps at whose gates the user has approved, and those that an allowance of theirs might cover."""
    approvals = user.decisions.filter(decision=Decision.Choice.APPROVE)
    granted = Allowance.objects.filter(gate__in=approvals.values("gate"), ending="")
    below = Plan.above.through.objects.filter(to_plan__in=granted.values("plan")).values("from_plan")
    agents = granted.filter(plan__kind=Plan.Kind.HOLDER).values("plan__owner")
    plans = Q(plan__in=granted.values("plan")) | Q(plan__in=below) | Q(plan__owner__in=agents)
    may_be_covered = (plans & Q(tool__in=granted.values("tool"))) | Q(allowance__in=granted)
    return Q(pk__in=approvals.values("gate__step")) | may_be_covered
