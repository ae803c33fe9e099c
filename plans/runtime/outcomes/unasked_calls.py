"""Recording a call that was made with no claim. It counts as any other call does, toward totals and repeats."""

from typing import Any

from ledger.canonical import digest
from ledger.english import english
from plans.core.evaluation import binding
from plans.core.evaluation.call_summary import UNAPPROVED
from plans.core.evaluation.evaluator import NeedsApproval, Refused, cost_of, evaluate_call
from plans.core.evaluation.quorum import Requirement
from plans.core.plan.results import Result
from plans.models import Gate, Step
from plans.queries import progress
from plans.runtime.base.change import Change
from plans.runtime.outcomes.attempt_results import take_result
from plans.runtime.scheduling.bind import bound_call
from plans.runtime.scheduling.call_history import evaluation_input
from plans.runtime.scheduling.claim import start_attempt
from plans.runtime.scheduling.evaluate_step import concealed_preview
from plans.runtime.scheduling.match_allowance import AllowanceMatch, match_allowance
from plans.runtime.state import attempts, limits
from plans.runtime.state.ending import withdraw_approval
from plans.runtime.state.gates import open_gate


def take(change: Change, step: Step, result: Result, why: str | None, *, tells_people: bool = True) -> str | None:
    """Returns why it would have been stopped, if it would. `why` says so of a call that was."""
    preview = step.preview or bound_call(change, step)[0]
    preview = concealed_preview(change, change.policy.tool(preview["tool"]), preview)
    request, history = evaluation_input(change, step, preview)
    found, why = AllowanceMatch(), why or _why_nothing_starts(change)
    if why is None:
        verdict = evaluate_call(change.policy, request, history)
        if isinstance(verdict, Refused):
            why = english("The policy refuses it.") + " " + verdict.message
        elif isinstance(verdict, NeedsApproval):
            found = match_allowance(change, step, request, history, verdict)
            why = None if found.allowance else " ".join(dict.fromkeys(each.why for each in verdict.requirements))
    withdraw_approval(change, step, why or "")
    call = {"preview": preview, "digest": digest(preview), "call": history.call, "tool": request.tool or ""}
    made: dict[str, Any] = {"gate": None, "by_worker": False, "resources": [], "cost": cost_of(change.policy, request)}
    change.update(step, **call, **made, **found.fields)
    if why is None:
        claim = start_attempt(change, step, None, unasked=True)
    else:
        claim = start_attempt(change, step, None, "attempt.unapproved", why=why)
    take_result(change, claim.attempt, result)
    if why is not None and tells_people:
        _tell_people(change, preview, why, step)
    return why


def take_without_step(change: Change, preview: dict[str, Any], why: str) -> None:
    """For a run that has ended, or is full."""
    preview = concealed_preview(change, change.policy.tool(preview["tool"]), preview)
    call = {"tool": preview["tool"], "args": preview["args"], **binding.workspace_of(preview)}
    change.record(
        "attempt.unapproved", asked=True, digest=digest(preview), policy=change.in_force.hash, why=why, **call
    )
    _tell_people(change, preview, why, None)


def _why_nothing_starts(change: Change) -> str | None:
    plan = change.plan
    if change.is_stopped:
        return english("Its agent was halted.")
    is_held = any(trigger.is_a_hold_on(plan) for trigger in progress.open_triggers(plan))
    return english("Its run was paused or on hold.") if plan.is_paused or is_held else None


def _tell_people(change: Change, preview: dict[str, Any], why: str, step: Step | None) -> None:
    if not limits.too_many_gates(change):
        risk = change.policy.tool(preview["tool"]).risk
        summary = UNAPPROVED.format(summary=attempts.summary_of(change, preview))
        open_gate(change, Gate.Kind.UNAPPROVED, preview, summary, step, [Requirement(why=why)], risk=risk)
