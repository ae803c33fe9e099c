"""What an agent or a reviewer can do to a running plan, short of replanning it."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q

from accounts.models import User
from plans.core.base.problems import InvalidDocument, Problem, suggestion
from plans.core.plan import rules
from plans.core.plan.patch import Proposal
from plans.errors import Conflict, Unusable
from plans.models import Attempt, Constraint, Plan, Step, Trigger, Version
from plans.queries import progress
from plans.queries.constraints import require_known_tool, why_cannot_lift_constraint
from plans.runtime.actions.replan import propose
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.outputs import check_artifacts
from plans.runtime.outcomes.versions import prepare, store_version
from plans.runtime.scheduling.advance import evaluate_unclaimed
from plans.runtime.state.ending import end_plan
from plans.runtime.state.failures import StepFailure, fail
from plans.runtime.state.redaction import safe_output
from plans.runtime.state.triggers import raise_trigger
from plans.runtime.transaction import live_plan_transaction

_NO_CALL: dict[str, Any] = {"tool": None, "args": {}}


@retrying
def pause(plan: Plan, user: User, reason: str = "") -> None:
    with live_plan_transaction(plan, user, "pause a plan") as change:
        # A person's pause takes the place of the agent's, which the agent could lift.
        if change.plan.paused_by is None or (change.plan.paused_by.is_agent and not user.is_agent):
            change.plan.paused_by = user
            change.record("plan.pause_set", asked=True, reason=reason)
            change.concerns_children = True


@retrying
def resume(plan: Plan, user: User, reason: str = "") -> None:
    with live_plan_transaction(plan, user, "resume a plan") as change:
        if paused_by := change.plan.paused_by:
            if user.is_agent and paused_by != user:
                raise PermissionDenied(f"{paused_by.name} paused this plan, so only a person can resume it.")
            change.plan.paused_by = None
            change.record("plan.pause_lifted", asked=True, reason=reason)
            change.wake_claimers()
            change.concerns_children = True
        elif change.plan.paused_above:
            raise Conflict("paused_above", "A plan above this one is paused, or holds its step. Lift that instead.")


@retrying
def cancel(plan: Plan, user: User, reason: str = "") -> None:
    try:
        with live_plan_transaction(plan, user, "cancel a plan") as change:
            end_plan(change, Plan.State.CANCELLED, asked=True, reason=reason)
    except Conflict:
        if not Plan.objects.filter(pk=plan.pk, state=Plan.State.CANCELLED).exists():
            raise


@retrying
def close(plan: Plan, user: User, reason: str = "", *, drop_failed: bool = False, result: Any = None) -> None:
    """Say that no more steps will follow. `drop_failed` first drops the failed steps and resolves their triggers."""
    if result is not None and not (plan.parent_id and user.pk == plan.owner_id):
        raise Unusable("bad_result", "Only a sub-agent gives a `result`, as it closes its own run.")
    try:
        with live_plan_transaction(plan, user, "close a plan") as change:
            if drop_failed and progress.is_open(change.plan):
                _drop_failed(change, reason)
            if not change.plan.closed:
                change.plan.closed = True
                stated = {} if result is None else {"result": safe_output(change, _NO_CALL, result)}
                change.record("plan.closed", asked=True, reason=reason, **stated)
                _give_up_retries(change)
    except Conflict as conflict:
        if conflict.code != "plan_ended" or not Plan.objects.filter(pk=plan.pk, closed=True).exists():
            raise


@retrying
def report(plan: Plan, user: User, reason: str, evidence: Any, steps: list[str], assumptions: list[str]) -> Trigger:
    """Raise a trigger for something that the runtime cannot see."""
    with live_plan_transaction(plan, user, "raise a trigger") as change:
        graph = progress.active_graph(change.plan)
        known: dict[str, Collection[str]] = {
            "steps": graph.nodes if graph else {},
            "assumptions": graph.document.assumptions if graph else {},
        }
        problems = [
            Problem(
                "unknown_reference", f"The active version has no '{name}'.{suggestion(name, known[field])}", (field,)
            )
            for field, names in (("steps", steps), ("assumptions", assumptions))
            for name in names[:1000]
            if name not in known[field]
        ]
        if problems:
            raise InvalidDocument(*problems)
        return raise_trigger(change, reason, evidence, dict.fromkeys(steps), dict.fromkeys(assumptions), asked=True)


def retry_steps(plan: Plan, user: User, trigger: Trigger) -> Version:
    """Propose the active version again, so that the steps in the trigger's scope start afresh."""
    why = f"Retry the steps of trigger {trigger.pk}, unchanged."
    return propose(plan, user, {"base_version": plan.version, "why": why, "resolves": [trigger.pk], "patch": []})


@retrying
def add_constraint(plan: Plan, user: User, data: Any) -> Constraint:
    """Add a constraint, and hold every unclaimed call and every earlier artifact against it."""
    rule = rules.AddedConstraint.parse({"text": data} if isinstance(data, str) else data)
    with live_plan_transaction(plan, user, "add a constraint") as change:
        active = progress.active_graph(change.plan)
        require_known_tool(change.policy, rule)
        if rule.id and any(rule.id == c.id for c in (change.constraints if active else change.added_constraints)):
            raise InvalidDocument(Problem("duplicate_id", f"The plan already has a constraint '{rule.id}'.", ("id",)))
        fields = rule.as_json() | ({} if user.is_agent else {"source": "user"})
        constraint = Constraint.objects.create(plan=plan, rule=fields, author=user, created_at=change.now)
        change.added_constraints = [*change.added_constraints, rules.Constraint.parse(fields)]
        change.plan.added_constraints += 1
        change.plan.constraint_version += 1
        change.record(
            "constraint.added", asked=True, constraint=fields, constraint_version=change.plan.constraint_version
        )
        change.concerns_children, change.new_constraints = True, change.added_constraints[-1:]
        if active:
            check_artifacts(change, change.new_constraints)
            evaluate_unclaimed(change)
    return constraint


@retrying
def lift_constraint(plan: Plan, user: User, constraint_pk: int, reason: str = "") -> None:
    """Hold no further call against it. A step that it has failed stays failed until it is retried."""
    with live_plan_transaction(plan, user, "lift a constraint") as change:
        constraint = change.plan.constraints.select_related("author").get(pk=constraint_pk)
        # Read again under the lock: the request may have waited while they were deactivated.
        if cause := why_cannot_lift_constraint(change.get(User, user.pk), constraint, change.plan, change.policy):
            raise PermissionDenied(cause)
        if constraint.lifted_at:
            return
        constraint.lifted_by, constraint.lifted_at = user, change.now
        constraint.save(update_fields=["lifted_by", "lifted_at"])
        change.plan.added_constraints -= 1
        change.plan.constraint_version += 1
        change.added_constraints = progress.added_constraints(change.plan)
        change.record(
            "constraint.lifted",
            asked=True,
            constraint=constraint.rule,
            constraint_version=change.plan.constraint_version,
            reason=reason,
        )


def _drop_failed(change: Change, reason: str) -> None:
    """An addition that adds nothing. It can cause no call, so there is nothing to review."""
    plan = change.plan
    failed = list(plan.steps.current().filter(state=Step.State.FAILED, is_call=False).values_list("step_id", flat=True))
    resolves = [t.pk for t in progress.open_triggers(plan) if t.steps and set(t.steps) <= set(failed)]
    if failed and not plan.proposal_id:
        patch = [{"op": "cancel", "id": id} for id in failed]
        why = reason.strip() or "Drop the failed steps, and close the plan."
        proposal = Proposal.parse({"base_version": plan.version, "why": why, "resolves": resolves, "patch": patch})
        candidate = prepare(change, proposal)
        store_version(change, candidate, proposal, skip_review=candidate.kind == Version.Kind.ADDITION)


def _give_up_retries(change: Change) -> None:
    """A call that failed is tried again only if its agent asks again, and one that closes its run will not."""
    to_retry = Q(state=Step.State.READY) | Q(state=Step.State.WAITING, due_at__isnull=False)
    for step in change.rows(change.plan.steps.filter(to_retry, is_call=True, by_worker=False, attempts__gt=0)):
        last = Attempt.objects.get(step=step, number=step.attempts).failure
        fail(change, step, StepFailure(last["code"], last["message"]))
