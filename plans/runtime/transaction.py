"""The one way to change a plan.

Locks are taken in one order: the root of the plan's tree, the plan, the tree's agents by number, and resources by name.
The plan's lock stands for its stream's. Whoever holds a root may take the plans below it in any order.
Whoever holds an agent may take the holders of its standing allowances at any time, since a holder takes no other lock.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from django.db.models import Q

from accounts.models import Role, User
from ledger.append import append_to
from ledger.db.transactions import lock, writing_without_timeouts
from ledger.english import english
from plans.core.base import sandbox
from plans.core.policy.document import Policy
from plans.errors import Conflict, Overtaken
from plans.models import Plan, Step
from plans.queries.reasons import plan_ended_error
from plans.runtime import tree
from plans.runtime.base import retry, signals
from plans.runtime.base.change import Change
from plans.runtime.base.plan_rows import PlanRows, lock_plan
from plans.runtime.base.wakeups import wake_after_commit
from plans.runtime.scheduling.advance import advance, evaluate_unclaimed, settle_plan
from plans.runtime.state import allowances
from plans.wakeups import topics
from plans.wakeups.task_queue import give_way

_COLUMNS = [field.attname for field in Plan._meta.concrete_fields]


@dataclass
class RowCache:
    """Where one worker keeps a plan's rows from each of its changes to the next."""

    rows: PlanRows | None = None


@contextmanager
def plan_transaction(
    plan_pk: int, actor: User | None = None, *, kept: RowCache | None = None, urgent: bool = False
) -> Iterator[Change]:
    """Lock the plan, let the caller change it, follow that up, and store it all with its events."""
    overtaken, kept = None, kept or RowCache()
    earlier, kept.rows = kept.rows, None  # a change that fails may have altered them
    urgent = urgent or not (actor is None or actor.is_agent)
    with writing_without_timeouts(urgent=urgent) as settings, sandbox.deadline(retry.SANDBOX_WAIT_SECONDS):
        locked = lock_plan(plan_pk, earlier, settings)
        with locked.rows.working():
            if _spans_plans(locked.in_force.policy, locked.rows.plan):
                _lock_agents(locked.rows.plan)
            change = Change(locked, actor)
            before = dict(vars(change.plan))
            if change.above.attempt and not change.plan.has_ended:
                _inherit(change)
            if change.plan.policy_version != change.in_force.number:
                _adopt_policy(change)
            try:
                yield change
            except Overtaken as error:
                overtaken = error
            _conclude(change, before)
        for relative_pk, follow_up in list(tree.follow_ups(change, before)):
            with plan_transaction(relative_pk) as relative:
                follow_up(relative)
    change.stored.keep()
    kept.rows = change.stored
    if change.is_behind and actor and actor.pk == change.plan.owner_id:  # anyone else leaves it to the sweep
        retry.after_unlock(partial(catch_up, plan_pk))
    if change.plan.is_holder and change.concerns_children:
        retry.after_unlock(partial(_follow_holder, change.plan))
    if change.wakes_workers and actor and not actor.is_agent:  # the call that they approved, before their answer
        retry.after_unlock(partial(give_way, topics.task(topics.RUN_STEPS, plan_pk)))
    if overtaken:
        raise overtaken


def catch_up(plan_pk: int) -> None:
    """Look at all of the plan's steps that are due, slice by slice."""
    while _next_slice(plan_pk):
        pass


@retry.retrying
def _next_slice(plan_pk: int) -> bool:
    with plan_transaction(plan_pk) as change:
        change.is_behind = True
    return change.is_behind


def _follow_holder(holder: Plan) -> None:
    """Look again at the calls that its allowance covered, or now may. Should a crash skip this, a claim still looks."""
    calls = Q(state__in=Step.UNCLAIMED, tool__in=list(holder.allowances.values_list("tool", flat=True)))
    steps = Step.objects.filter(calls, plan__in=Plan.objects.under(holder.owner_id))
    for plan_pk in sorted(set(steps.values_list("plan__pk", flat=True))):
        _evaluate(plan_pk, calls)


@retry.retrying
def _evaluate(plan_pk: int, which: Q) -> None:
    with plan_transaction(plan_pk) as change:
        evaluate_unclaimed(change, which)


@contextmanager
def live_plan_transaction(plan: Plan, user: User, action: str) -> Iterator[Change]:
    """A change to a live plan, by its agent or by a reviewer of its team."""
    roles = [Role.REVIEWER, *([Role.AGENT] if user.pk == plan.owner_id else [])]
    user.require(action, *roles)
    with plan_transaction(plan.pk, user) as change:
        if not user.is_agent:  # the request may have waited while they were deactivated, or left the team
            user = change.get(User, user.pk)
            user.require(action, *roles)
        change.plan.require_team(user, change.policy, action)
        require_plan_of_work(change.plan)
        if change.plan.has_ended:
            raise plan_ended_error(change.plan)
        yield change


def require_plan_of_work(plan: Plan) -> None:
    if plan.is_holder:
        raise Conflict("not_a_plan", english("This only holds a standing allowance. To end that, revoke its gate."))


def _spans_plans(policy: Policy, plan: Plan) -> bool:
    """Whether a call of the plan may depend on what its agents do in other plans."""
    has_totals = any(rule.window or (rule.sum and plan.is_lone_call) for rule in policy.rules)
    return not plan.is_holder and (has_totals or policy.has_readings or policy.has_standing_allowances)


def _lock_agents(plan: Plan) -> None:
    owners = plan.tree().values_list("owner", flat=True).distinct() if plan.is_in_tree else [plan.owner_id]
    for owner_pk in sorted(owners):
        lock(f"agent:{owner_pk}")


def _inherit(change: Change) -> None:
    """Bring up to date what a child's row caches of the plans above."""
    change.plan.paused_above = change.above.is_paused
    if change.plan.active_id:
        change.plan.budget = change.budget


def _adopt_policy(change: Change) -> None:
    plan = change.plan
    allowances.follow_policy(change)
    plan.policy_version = change.in_force.number
    if plan.active_id:
        if not plan.has_ended:
            plan.budget = change.budget
        evaluate_unclaimed(change)
        advance(change)
        change.wake_claimers()


def _conclude(change: Change, before: dict[str, object]) -> None:
    plan, stored = change.plan, change.stored
    advance(change)
    if change.entries or stored.has_written or plan.paused_above != before["paused_above"]:
        settle_plan(change)
    if change.entries:
        change.save_secrets()
        plan.moved_at = change.now
        signals.changed.send(Change, change=change)
        append_to(stored, stored.stream, change.entries, change.now)
    after = vars(plan)
    if (changed := [column for column in _COLUMNS if after[column] != before[column]]) or stored.has_written:
        # Random, so that not even a rollback can bring a number back.
        stored.update(plan, revision=secrets.randbits(63))
        stored.save(plan, changed)
    wake_after_commit(change)
