"""The one way to change a plan.

Locks are taken in one order: the plan, its agent, resources by name, and last the ledger's stream.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.db import transaction

from accounts.models import Role, User
from ledger.append import append
from ledger.db import rows
from ledger.db.transactions import lock, writing
from plans import waiters
from plans.errors import Conflict, Overtaken
from plans.models import Plan, Step
from plans.policies import in_force
from plans.runtime import signals
from plans.runtime.advance import advance, examine_unclaimed, settle_plan
from plans.runtime.change import Change
from plans.runtime.nudges import LOOK_UP_CONTEXT, RUN_STEPS, nudge

_COLUMNS = [field.attname for field in Plan._meta.concrete_fields]


@contextmanager
def changing(plan_pk: int, actor: User | None = None) -> Iterator[Change]:
    """Lock the plan, let the caller change it, follow that up, and store it all with its events."""
    overtaken = None
    with writing():
        plan = rows.get(Plan, plan_pk, lock=True)
        plan.owner = rows.get(User, plan.owner_id)
        policy = in_force()
        if any(rule.window for rule in policy.policy.rules):
            lock(f"agent:{plan.owner_id}")
        before = {column: getattr(plan, column) for column in _COLUMNS}
        change = Change(plan, actor, policy)
        if plan.policy_version != policy.number:
            _adopt_policy(change)
        try:
            yield change
        except Overtaken as error:
            overtaken = error
        advance(change)
        if change.entries:
            settle_plan(change)
            plan.moved_at = change.now
        if changed := [column for column in _COLUMNS if getattr(plan, column) != before[column]]:
            rows.save(plan, changed)
        if change.entries:
            signals.changed.send(Change, change=change)
            append(plan.plan_id, change.entries, change.now)
        _spread_the_word(change)
    if overtaken:
        raise overtaken


@contextmanager
def steering(plan: Plan, user: User, action: str) -> Iterator[Change]:
    """A change to a live plan, by its agent or by a reviewer."""
    user.require(action, Role.REVIEWER, *([Role.AGENT] if user.pk == plan.owner_id else []))
    with changing(plan.pk, user) as change:
        if change.plan.has_ended:
            raise Conflict("plan_ended", f"The plan has ended: it is {change.plan.state}.")
        yield change


def _adopt_policy(change: Change) -> None:
    plan = change.plan
    plan.policy_version = change.in_force.number
    if plan.active_id:
        plan.budget = plan.budget if plan.has_ended else change.policy.budget(change.graph.document)
        examine_unclaimed(change)
        advance(change)
        change.wake_claimers()


def _spread_the_word(change: Change) -> None:
    plan = change.plan
    topics = {
        waiters.plan_topic(plan.pk): change.entries,
        waiters.GATES: any(entry.type.startswith("gate.") for entry in change.entries),
        waiters.claims_topic(plan.owner_id): change.wakes_agent,
        waiters.claims_topic(plan.owner_id, plan.pk): change.wakes_agent,
    }
    if woken := [topic for topic, applies in topics.items() if applies]:
        waiters.announce(woken)
    if change.wakes_workers:
        transaction.on_commit(partial(nudge, RUN_STEPS, plan.pk))
    if change.frees_slots:
        transaction.on_commit(_offer_slots, robust=True)
    for step_pk in change.lookups:
        transaction.on_commit(partial(nudge, LOOK_UP_CONTEXT, step_pk))


def _offer_slots() -> None:
    """After the commit, so that a step which became ready meanwhile either is found here or found the slot free."""
    waiting = Step.objects.startable().exclude(resources=[])
    for by_worker, owner_pk, plan_pk in waiting.values_list("by_worker", "plan__owner", "plan__pk").distinct():
        if by_worker:
            nudge(RUN_STEPS, plan_pk)
        else:
            waiters.announce([waiters.claims_topic(owner_pk), waiters.claims_topic(owner_pk, plan_pk)])
