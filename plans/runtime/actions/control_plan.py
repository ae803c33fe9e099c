"""Pausing, resuming, cancelling and closing a plan."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q

from accounts.models import User
from ledger.english import english
from plans.core.plan.patch import Proposal
from plans.errors import Conflict, Unusable
from plans.models import Attempt, Plan, Step, Version
from plans.queries import progress
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.versions import prepare, store_version
from plans.runtime.state import feedback
from plans.runtime.state.ending import end_plan
from plans.runtime.state.failures import StepFailure, fail
from plans.runtime.state.redaction import safe_output
from plans.runtime.transaction import live_plan_transaction

_NO_CALL: dict[str, Any] = {"tool": None, "args": {}}


@retrying
def pause(plan: Plan, user: User, reason: str = "") -> None:
    with live_plan_transaction(plan, user, english("pause a plan")) as change:
        # A person's pause takes the place of the agent's, which the agent could lift.
        if change.plan.paused_by is None or (change.plan.paused_by.is_agent and not user.is_agent):
            change.plan.paused_by = user
            change.record("plan.pause_set", asked=True, reason=change.vault.conceal_text(reason))
            change.concerns_children = True


@retrying
def resume(plan: Plan, user: User, reason: str = "") -> None:
    with live_plan_transaction(plan, user, english("resume a plan")) as change:
        if paused_by := change.plan.paused_by:
            if user.is_agent and paused_by != user:
                raise PermissionDenied(
                    english("{paused_by} paused this plan, so only a person can resume it.").format(
                        paused_by=paused_by.name
                    )
                )
            change.plan.paused_by = None
            change.record("plan.pause_lifted", asked=True, reason=change.vault.conceal_text(reason))
            change.wake_claimers()
            change.concerns_children = True
        elif change.plan.paused_above:
            raise Conflict(
                "paused_above", english("A plan above this one is paused, or holds its step. Lift that instead.")
            )


@retrying
def cancel(plan: Plan, user: User, reason: str = "") -> None:
    try:
        with live_plan_transaction(plan, user, english("cancel a plan")) as change:
            concealed = change.vault.conceal_text(reason)
            feedback.add_cancel(change, concealed)
            end_plan(change, Plan.State.CANCELLED, asked=True, reason=concealed)
    except Conflict:
        if not Plan.objects.filter(pk=plan.pk, state=Plan.State.CANCELLED).exists():
            raise


@retrying
def close(plan: Plan, user: User, reason: str = "", *, drop_failed: bool = False, result: Any = None) -> None:
    """Say that no more steps will follow. `drop_failed` first drops the failed steps and resolves their triggers."""
    if result is not None and not (plan.parent_id and user.pk == plan.owner_id):
        raise Unusable("bad_result", english("Only a sub-agent gives a `result`, as it closes its own run."))
    try:
        with live_plan_transaction(plan, user, english("close a plan")) as change:
            if drop_failed and progress.is_open(change.plan):
                _drop_failed(change, change.vault.conceal_text(reason))
            if not change.plan.closed:
                change.plan.closed = True
                stated = {} if result is None else {"result": safe_output(change, _NO_CALL, result)}
                change.record("plan.closed", asked=True, reason=change.vault.conceal_text(reason), **stated)
                _give_up_retries(change)
    except Conflict as conflict:
        if conflict.code != "plan_ended" or not Plan.objects.filter(pk=plan.pk, closed=True).exists():
            raise


def _drop_failed(change: Change, reason: str) -> None:
    """An addition that adds nothing. It can cause no call, so there is nothing to review."""
    plan = change.plan
    failed = list(plan.steps.current().filter(state=Step.State.FAILED, is_call=False).values_list("step_id", flat=True))
    resolves = [t.pk for t in progress.open_triggers(plan) if t.steps and set(t.steps) <= set(failed)]
    if failed and not plan.proposal_id:
        patch = [{"op": "cancel", "id": id} for id in failed]
        why = reason.strip() or english("Drop the failed steps, and close the plan.")
        proposal = Proposal.parse({"base_version": plan.version, "why": why, "resolves": resolves, "patch": patch})
        candidate = prepare(change, proposal)
        store_version(change, candidate, proposal, skip_review=candidate.kind == Version.Kind.ADDITION)


def _give_up_retries(change: Change) -> None:
    """A call that failed is tried again only if its agent asks again, and one that closes its run will not."""
    to_retry = Q(state=Step.State.READY) | Q(state=Step.State.WAITING, due_at__isnull=False)
    for step in change.rows(change.plan.steps.filter(to_retry, is_call=True, by_worker=False, attempts__gt=0)):
        last = Attempt.objects.get(step=step, number=step.attempts).failure
        fail(change, step, StepFailure(last["code"], last["message"]))
