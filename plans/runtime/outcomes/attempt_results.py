"""Result: what an attempt reports in time, and what its silence means."""

from decimal import Decimal
from typing import Any

from django.db.models import Q

from ledger.canonical import Encoded
from ledger.english import english
from plans.core.base import formatting
from plans.core.plan import answer_forms
from plans.core.plan.results import Failure, Result
from plans.core.policy.document import amount
from plans.errors import Conflict, Overtaken
from plans.models import Artifact, Attempt, Step
from plans.queries.session_writes import SESSION_LOST
from plans.runtime.base.change import Change
from plans.runtime.outcomes import outputs
from plans.runtime.outcomes.late_results import take_late_result
from plans.runtime.scheduling.advance import evaluate_unclaimed
from plans.runtime.scheduling.evaluate_step import require_new_approval
from plans.runtime.state import attempts, children, failures, slots
from plans.runtime.state.effects import record_effect, store_artifact
from plans.runtime.state.failures import Reason, StepFailure
from plans.runtime.state.redaction import safe_result
from plans.storage.concealed_results import Prepared


def take_result(change: Change, attempt: Attempt, result: Result, prepared: Prepared | None = None) -> None:
    result, output, reported = safe_result(change, attempt.preview, result, prepared)
    if attempt.state == Attempt.State.FENCED:
        if not attempt.result:
            take_late_result(change, attempt, result, reported)
        raise Overtaken(
            "stale_attempt", english("The attempt timed out, was cancelled or was replaced. Its result is on record.")
        )
    if attempt.state == Attempt.State.RUNNING:
        _take(change, attempt, result, output, reported)
    elif attempt.result != reported:
        raise Conflict("stale_attempt", english("The attempt has already reported another result."))


def time_out(change: Change, attempt: Attempt) -> None:
    """Stop waiting for an attempt that is past its timeout or has lost its lease."""
    if attempt.state == Attempt.State.RUNNING and children.extend_for_people(change, attempt):
        return
    limit = formatting.duration((attempt.timeout_at - attempt.started_at).total_seconds())
    message = (
        english("No result came within {limit!s}.").format(limit=limit)
        if attempt.due_at == attempt.timeout_at
        else english("Its runner went silent.")
    )
    stop_waiting(change, attempt, Failure(kind="unknown", code="timeout", message=message))


def stop_waiting(change: Change, attempt: Attempt, failure: Failure) -> None:
    """Take this failure for the attempt's, until its own result comes. Any kind but `unknown` means no effect."""
    step, was_running = change.get(Step, attempt.step_id), attempt.state == Attempt.State.RUNNING
    slots.free(change, attempt)
    change.update(attempt, due_at=None, failure={"kind": failure.kind, **failure.as_json()})
    if was_running:
        attempts.fence(change, attempt, failure.message)
        if failure.kind != "unknown" and not attempt.inherits_doubt:
            attempts.set_outcome(change, attempt, Attempt.Outcome.NOTHING)
        _follow_failure(change, step, attempt, failure, None)
    elif attempt.is_doubtful:
        attempts.ask_if_it_happened(change, attempt)


def _take(change: Change, attempt: Attempt, result: Result, output: Encoded, reported: str) -> None:
    step, failure = change.get(Step, attempt.step_id), result.cause
    cost = attempt.cost if result.cost is None else amount(result.cost)
    if failure and failure.kind == "waiting":
        cost = Decimal(0)
    fields: dict[str, Any] = {"result": reported, "due_at": None}
    if failure:
        fields["failure"] = {"kind": failure.kind, "code": failure.code, "message": failure.message}
    if result.happened:
        fields["outcome"] = Attempt.Outcome.HAPPENED
    attempts.stop(change, attempt, Attempt.State.FAILED if failure else Attempt.State.SUCCEEDED, cost, **fields)
    slots.free(change, attempt)
    artifact = None
    if result.happened:
        artifact = store_artifact(change, attempt, result.output, attempt.source, result.as_of, output)
    change.record(
        "attempt.failed" if failure else "attempt.succeeded",
        attempt,
        asked=True,
        source=attempt.source,
        cost=float(cost),
        failure=fields.get("failure"),
        output=output,
        artifact=artifact and artifact.hash,
    )
    if artifact and attempt.has_effects:
        record_effect(change, attempt, artifact, result.receipt)
    elif result.happened is False and not attempt.inherits_doubt:
        attempts.set_outcome(change, attempt, Attempt.Outcome.NOTHING)
    if failure:
        _follow_failure(change, step, attempt, failure, artifact)
    elif artifact:
        outputs.deliver(change, step, artifact)
    if cost and (budget := change.plan.budget) is not None:
        evaluate_unclaimed(change, Q(cost__gt=budget - change.plan.spent))


def _follow_failure(change: Change, step: Step, attempt: Attempt, failure: Failure, partial: Artifact | None) -> None:
    reason = Reason.TOOL_UNAVAILABLE if failure.code == "tool_unavailable" else Reason.STEP_FAILED
    cause = StepFailure(failure.code, failure.message, reason)
    match failure.kind:
        case "waiting" if failure.code == SESSION_LOST and attempt.by_worker:
            change.update(step, tries=step.tries - 1)
            require_new_approval(change, step, failure.message + (" " + english("The call was not sent.")))
        case "waiting":
            seconds = 1 if failure.retry_after is None else failure.retry_after
            failures.wait(change, step, cause, seconds, tries=step.tries - 1)
        case "escalate" if step.undoes_id is None:
            failures.ask(change, step, cause, answer_forms.of_question(failure))
        case "unknown" if attempt.has_effects and not attempt.idempotent:
            failures.doubt(change, step)
        case "retryable" | "unknown":
            failures.retry(change, step, cause, failure.retry_after or 0)
        case _:
            is_usable = failure.kind == "partial" and partial and outputs.is_usable(change, step, partial)
            failures.fail(change, step, cause, partial if is_usable else None)
