"""Raising a trigger for what the runtime cannot see, and settling one without a new plan."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import PermissionDenied

from accounts.models import User
from ledger.english import english
from plans.core.base.problems import InvalidDocument, Problem, suggestion
from plans.errors import Conflict
from plans.models import Plan, Trigger, Version
from plans.queries import progress
from plans.queries.authority import why_cannot_withdraw
from plans.runtime.actions.replan import propose
from plans.runtime.base.retry import retrying
from plans.runtime.state.triggers import raise_trigger
from plans.runtime.transaction import live_plan_transaction


@retrying
def report_trigger(
    plan: Plan, user: User, reason: str, evidence: Any, steps: list[str], assumptions: list[str]
) -> Trigger:
    """Raise a trigger for something that the runtime cannot see."""
    with live_plan_transaction(plan, user, english("raise a trigger")) as change:
        graph = progress.active_graph(change.plan)
        known: dict[str, Collection[str]] = {
            "steps": graph.nodes if graph else {},
            "assumptions": graph.document.assumptions if graph else {},
        }
        problems = [
            Problem(
                "unknown_reference",
                (english("The active version has no '{name}'.").format(name=name) + suggestion(name, known[field])),
                (field,),
            )
            for field, names in (("steps", steps), ("assumptions", assumptions))
            for name in names[:1000]
            if name not in known[field]
        ]
        if problems:
            raise InvalidDocument(*problems)
        evidence = change.vault.without_recent(evidence, change.vault.masked)
        return raise_trigger(change, reason, evidence, dict.fromkeys(steps), dict.fromkeys(assumptions), asked=True)


def retry_steps(plan: Plan, user: User, trigger: Trigger) -> Version:
    """Propose the active version again, so that the steps in the trigger's scope start afresh."""
    why = english("Retry the steps of trigger {number}, unchanged.").format(number=trigger.pk)
    return propose(plan, user, {"base_version": plan.version, "why": why, "resolves": [trigger.pk], "patch": []})


@retrying
def withdraw_trigger(plan: Plan, person: User, trigger_pk: int, reason: str = "") -> None:
    """What it held goes on as it was. A run has no planner to resolve a trigger with a version."""
    with live_plan_transaction(plan, person, english("withdraw a trigger")) as change:
        trigger = change.plan.triggers.select_related("raised_by").get(pk=trigger_pk)
        # Read again under the lock: the request may have waited while they were deactivated.
        if cause := why_cannot_withdraw(change.get(User, person.pk), trigger, change.plan, change.policy):
            raise PermissionDenied(cause)
        if trigger.resolved_by_id:
            raise Conflict("trigger_resolved", english("A new version has already resolved this trigger."))
        if change.plan.triggers.open().filter(pk=trigger.pk).update(withdrawn_at=change.now):
            change.plan.open_triggers -= 1
            change.record("trigger.withdrawn", asked=True, trigger=trigger.pk, reason=reason)
            change.note_trigger()
