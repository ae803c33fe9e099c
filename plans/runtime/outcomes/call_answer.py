"""How a call stands, in the words of `POST /calls`. It follows from the call's step, which no replan changes."""

from typing import Any

from django.db.models import Q

from ledger.english import english
from plans.models import Artifact, Attempt, Call, Gate, Step
from plans.queries import progress, reasons
from plans.queries.call_status import CallAnswer, State
from plans.queries.resources import busy_resources
from plans.runtime.base.change import Change
from plans.runtime.scheduling.claim import Claim
from plans.runtime.state import attempts


def answer_to(change: Change, call: Call, step_id: str, claim: Claim | None = None) -> CallAnswer:
    """`step_id` stands in for that of a call which has no step yet."""
    step = change.get(Step, call.step_id) if call.step_id else None
    state, details = _run(claim) if claim else _of_step(change, step) if step else _unadded(change, call)
    plan = change.plan
    if "output" in details:  # the asker goes on with it, as if it had just made the call
        details["output"] = change.vault.unmasked(details["output"])
    if details.get("code") == "cancelled" and (why := reasons.why_cancelled(plan)):
        details["message"] += f" {why}"
    step_id = step.step_id if step else step_id
    return CallAnswer(state, details, plan.pk, plan.plan_id, call.pk, step_id, step, plan.has_feedback)


def _run(claim: Claim) -> tuple[State, dict[str, Any]]:
    given = claim.as_json()
    return "run", {key: given[key] for key in ("args", "attempt_id", "idempotency_key")}


def _unadded(change: Change, call: Call) -> tuple[State, dict[str, Any]]:
    plan = change.plan
    if call.is_withdrawn:
        return "refused", {
            "code": "withdrawn",
            "message": english("{owner} withdrew the call.").format(owner=plan.owner.name),
        }
    if plan.has_ended or not (plan.proposal_id or plan.active_id is None):
        return "refused", {"code": "cancelled", "message": english("The run ended before the call could be made.")}
    why = (
        english("A version of the plan is in review.")
        if plan.proposal_id
        else english("People have asked for changes to the plan.")
    )
    return "waiting", {"why": why, "gate": None}


def _of_step(change: Change, step: Step) -> tuple[State, dict[str, Any]]:
    if step.state == Step.State.SUCCEEDED:
        return "done", {"output": change.get(Artifact, step.artifact_id).output}
    if step.state == Step.State.RUNNING:
        return "running", {}
    if step.has_ended or step.state == Step.State.IN_DOUBT:
        return _ending(change, step)
    gate = next(iter(change.select(Gate, Q(step=step.pk, state=Gate.State.OPEN))), None)
    return "waiting", {"why": _why(change, step, gate), "gate": gate}


def _ending(change: Change, step: Step) -> tuple[State, dict[str, Any]]:
    """Of a step that has not succeeded. Its call may have been made all the same."""
    if doubtful := attempts.attempt_in_doubt(change, step):
        return "running" if doubtful.due_at else "in_doubt", {}
    last = (
        next(iter(change.rows(Attempt.objects.filter(step=step).order_by("-number")[:1])), None)
        if step.attempts
        else None
    )
    failure = step.failure or {
        "code": "cancelled",
        "message": english("The plan ended or changed before the call was made."),
    }
    if last and last.outcome == Attempt.Outcome.HAPPENED:
        output = last.artifacts.values_list("output", flat=True).last()
        if step.failure is None:
            return "done", {"output": output}
        # An output that broke a constraint is kept from the agent, as from any other step.
        return "done", {"failure": {"kind": "error", **failure, **(last.failure or {})}} | (
            {"output": output} if last.failure else {}
        )
    if last and last.failure and last.failure["code"] == failure["code"]:
        return "done", {"failure": {**last.failure, **failure}}
    return "refused", dict(failure)


def _why(change: Change, step: Step, gate: Gate | None) -> str:
    plan, policy = change.plan, change.policy
    if gate and not step.held:
        return reasons.at_gate(gate, policy)
    if step.held:
        return (
            reasons.held_by_triggers(progress.open_triggers(plan), plan)
            if plan.open_triggers
            else reasons.HELD_BY_REVIEW
        )
    if step.state == Step.State.WAITING:
        return reasons.RETRYING
    if change.is_stopped and (stoppage := reasons.why_stopped(plan)):
        return stoppage
    if step.state == Step.State.PENDING:
        return reasons.LOOKING_UP
    return reasons.not_claimed(plan, step, change.max_parallel, busy_resources(policy, step.resources))
