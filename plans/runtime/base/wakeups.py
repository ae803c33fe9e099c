"""Whom a change wakes."""

from datetime import timedelta

from plans.models import Attempt, Gate, Plan, Step
from plans.runtime.base.change import Change
from plans.wakeups import topics
from plans.wakeups.bus import wake
from plans.wakeups.ready_steps import wake_claimers_of

SOON = timedelta(seconds=1)
MOST_STEPS_NAMED = 20  # a NOTIFY holds 8,000 bytes

_REFUSALS = {"gate.rejected", "gate.expired", "step.failed", "plan.failed", "plan.cancelled"}


def wake_after_commit(change: Change) -> None:
    plan, types = change.plan, {entry.type for entry in change.entries}
    concerns_claims = change.wakes_agent or types & _REFUSALS
    applies: dict[topics.Topic, object] = {
        topics.plan(plan.pk): types,
        topics.GATES: any(type.startswith("gate.") for type in types),
        topics.claims(plan.owner_id): change.wakes_agent,
        topics.claims(plan.owner_id, plan.pk): concerns_claims,
        topics.task(topics.RUN_STEPS, plan.pk): change.wakes_workers,
        topics.DUE: _leaves_something_due(change),
    }
    woken = [topic for topic, does in applies.items() if does]
    woken += [topics.task(topics.LOOK_UP_CONTEXT, step_pk) for step_pk in change.lookups]
    if types:  # a parent's page shows its children's progress
        woken += [topics.plan(link.plan.pk) for link in change.above.links]
    if plan.is_run:
        moved = {entry.step for entry in change.entries if entry.type.startswith("step.")}
        woken += [topics.step(plan.pk, id) for id in (moved if len(moved) <= MOST_STEPS_NAMED else [None])]
    if plan.active_id and concerns_claims:
        woken += map(topics.delegate, change.excerpt().delegates)
    wake(*woken, unit=change.stored)
    if change.frees_slots:
        wake_claimers_of(Step.objects.exclude(resources=[]))
    if change.frees_tree:
        wake_claimers_of(Step.objects.filter(plan__in=plan.tree()))


def _leaves_something_due(change: Change) -> bool:
    tracked, soon = change.stored.tracked, change.now + SOON
    steps = [step for step in tracked(Step) if not step.looking_up]
    rows: list[Plan | Step | Attempt | Gate] = [change.plan, *steps, *tracked(Attempt), *tracked(Gate)]
    return change.is_behind or any(row.due_at and row.due_at < soon for row in rows)
