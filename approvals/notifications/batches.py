"""Gathering a plan's notices into one delivery for each receiver."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max, Min, Q
from django.utils import timezone

from approvals.notifications.deliveries import LEASE
from approvals.notifications.models import Batch, Delivery, Notice, Post
from approvals.notifications.payload import Payload
from approvals.notifications.receivers import Slack, everyone
from approvals.notifications.unattended import check_new_gates
from ledger.db.transactions import lock, writing
from plans.core.evaluation import teams
from plans.core.policy.document import Policy
from plans.models import Plan
from plans.models.in_force import in_force

# A batch is over when its plan has been quiet this long, or when its first notice has waited long enough.
QUIET, LONGEST_WAIT = timedelta(seconds=3), timedelta(seconds=30)
_TICK = timedelta(microseconds=1)


def settled_plans(now: datetime) -> list[int]:
    plans = Notice.objects.filter(batch=None).values("plan").annotate(first=Min("created_at"), last=Max("created_at"))
    over = Q(last__lte=now - QUIET) | Q(first__lte=now - LONGEST_WAIT)
    return [row["plan"] for row in plans.filter(over)]


def gather(plan_pk: int) -> set[str]:
    """Returns the lines on which something now waits to be sent."""
    check_new_gates(plan_pk, policy := in_force().policy)
    payload = Payload.load(plan_pk, Notice.objects.filter(plan=plan_pk, batch=None), policy)
    if not payload.notices:
        return set()
    # Before the transaction: for many gates and people this is slow, and on SQLite every plan would wait.
    audience = [(receiver, post) for receiver in everyone(payload.policy).values() for post in receiver.parts(payload)]
    with writing():
        lock(f"notices:{plan_pk}")
        batch = Batch.objects.create(plan=payload.plan, created_at=payload.now)
        taken = Notice.objects.filter(pk__in=[notice.pk for notice in payload.notices], batch=None).update(batch=batch)
        if taken < len(payload.notices):  # another worker was first
            transaction.set_rollback(True)
            return set()
        posts = [post for _, post in audience if post]
        Post.objects.bulk_create(post for post in posts if not post.pk)
        # A moment apart, so that a line sends them in this order.
        Delivery.objects.bulk_create(
            Delivery(
                batch=batch, receiver=to.key, post=post, line=to.line, due_at=payload.now - _TICK * (len(audience) - n)
            )
            for n, (to, post) in enumerate(audience)
        )
    return {receiver.line for receiver, _ in audience}


def retract(plan: Plan, now: datetime) -> None:
    """Forget a purged plan's notices, and have its posts deleted. Call it in the purge's transaction."""
    Batch.objects.filter(plan=plan).delete()
    Notice.objects.filter(plan=plan).delete()
    _redraw(plan, list(Post.objects.filter(plan=plan)), now)


def redraw_hidden_posts(before: Policy, after: Policy, **_: object) -> None:
    """Receives `signals.policy_applied`. A channel that has lost sight of a plan must not go on showing its calls."""

    def reads(policy: Policy, channel: str, agents: list[str]) -> bool:
        groups = ([entry.group] if entry.group else [] for entry in policy.notify if entry.slack == channel)
        return any(teams.may_read(policy, agents, each) for each in groups)

    if not (before.has_teams or after.has_teams):
        return
    channels = {entry.slack for entry in after.notify if entry.slack}
    posts = Post.objects.filter(channel__in=channels)
    for plan in Plan.objects.filter(pk__in=posts.values("plan")).select_related("owner"):
        if changed := [
            each for each in channels if reads(before, each, plan.agents) != reads(after, each, plan.agents)
        ]:
            _redraw(plan, list(posts.filter(plan=plan, channel__in=changed)), timezone.now())


def _redraw(plan: Plan, posts: list[Post], now: datetime) -> None:
    if posts:
        batch = Batch.objects.create(plan=plan, created_at=now)
        for post in posts:
            # One with no id may be on its way to Slack at this moment.
            key, due_at = Slack.key_of(post.channel), now if post.ts else now + LEASE
            Delivery.objects.create(batch=batch, receiver=key, post=post, line=key, due_at=due_at)
