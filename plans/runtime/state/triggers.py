"""Raising triggers, and holding back the steps that a trigger or a review puts in question."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Q

from ledger.english import english
from plans.core.plan.diff import Diff, compare
from plans.core.plan.graph import Graph
from plans.models import Gate, Plan, Step, Trigger, Version
from plans.queries import progress
from plans.queries.amendments import overtaken_steps
from plans.runtime.base.change import Change
from plans.runtime.state import allowances
from plans.runtime.state.gates import void_gates
from plans.storage.graphs import graph_of


def raise_trigger(
    change: Change,
    reason: str,
    evidence: Any,
    steps: Iterable[str] = (),
    assumptions: Iterable[str] = (),
    *,
    asked: bool = False,
) -> Trigger:
    plan = change.plan
    named = {"reason": reason, "evidence": evidence, "steps": list(steps), "assumptions": list(assumptions)}
    raised_by = change.actor if asked else None
    trigger = Trigger.objects.create(
        plan=plan, version=plan.version, raised_by=raised_by, raised_at=change.now, **named
    )
    plan.open_triggers += 1
    change.record("trigger.raised", asked=asked, trigger=trigger.pk, **named)
    change.note_trigger()
    withdraw_acceptance(change, english("A trigger was raised."))
    if reason == Trigger.Reason.GOAL_CHANGED:
        allowances.end_all(change, allowances.Ending.GOAL_CHANGED, english("The plan's goal changed."))
    return trigger


def withdraw_acceptance(change: Change, note: str) -> None:
    if change.plan.state in (change.plan.State.AWAITING_ACCEPTANCE, change.plan.State.PAUSED):
        void_gates(change, change.plan.gates.open().filter(kind=Gate.Kind.ACCEPTANCE), note)


def diff_to(plan: Plan, graph: Graph, resolves: list[int]) -> Diff:
    """What publishing `graph` would do, as the plan stands now."""
    resolved = [trigger for trigger in progress.open_triggers(plan) if trigger.pk in resolves]
    return compare(progress.active_graph(plan), graph, progress.to_restart(plan, resolved))


def refresh_holds(change: Change) -> None:
    """Bring `Step.held` up to date. It caches what is derived here, so that claims can filter on it."""
    plan = change.plan
    change.holds_changed = False
    triggers = progress.open_triggers(plan)
    held = set(progress.scope(plan, triggers))
    if any(trigger.is_a_hold_on(plan) for trigger in triggers):  # a new call would be in no trigger's scope
        held.update(plan.steps.filter(is_call=True).exclude(state__in=Step.ENDED).values_list("step_id", flat=True))
    if plan.proposal_id and plan.active_id:
        resolves = Version.objects.values_list("resolves", flat=True).get(pk=plan.proposal_id)
        held.update(diff_to(plan, graph_of(plan.proposal_id), resolves).dropped)
    if plan.has_amendments and plan.active_id and (plan.proposal_id or triggers):
        held.update(overtaken_steps(plan, change.policy, change.graph))  # or a replan would set a dropped step free
    were_held = set(plan.steps.current().filter(held=True).values_list("step_id", flat=True))
    for value, ids in ((True, held - were_held), (False, were_held - held)):
        if ids:
            change.stored.update_where(Step, Q(plan=plan.pk, step_id__in=ids, until=None), held=value)
    change.concerns_children |= held != were_held
    if released := were_held - held:
        change.defer(Q(step_id__in=released, state=Step.State.PENDING))
        change.wake_claimers()
