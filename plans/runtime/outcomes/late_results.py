"""Settling doubt: by a result that comes after its attempt was fenced, or by a person's answer."""

from datetime import datetime
from typing import Any

from ledger.english import english
from plans.core.plan.results import Result
from plans.core.policy.document import amount
from plans.models import Attempt, Gate, Source, Step
from plans.runtime.base.change import Change
from plans.runtime.outcomes import outputs
from plans.runtime.state import attempts, failures, slots
from plans.runtime.state.effects import record_effect, store_artifact
from plans.runtime.state.ending import withdraw_approval
from plans.runtime.state.failures import Reason, StepFailure
from plans.runtime.state.gates import void_gates
from plans.runtime.state.redaction import safe_output
from plans.runtime.state.triggers import raise_trigger

Outcome = Attempt.Outcome


def take_late_result(change: Change, attempt: Attempt, result: Result, reported: str) -> None:
    step, failure = change.get(Step, attempt.step_id), result.cause
    slots.free(change, attempt)
    cost = attempt.cost if result.cost is None else amount(result.cost)
    if step.undoes_id is None:
        change.plan.spent += cost - attempt.cost
    change.update(attempt, result=reported, due_at=None, cost=cost)
    change.record("attempt.late", attempt, asked=True, source=attempt.source, cost=float(cost), result=result.as_json())
    if not attempt.has_effects:
        return
    if attempt.outcome == (Outcome.NOTHING if result.happened else Outcome.HAPPENED) and result.happened is not None:
        _contradict(change, attempt, result)
    elif result.happened:
        partial = StepFailure(failure.code, failure.message, Reason.STEP_FAILED) if failure else None
        it_happened(change, attempt, result.output, attempt.source, result.receipt, result.as_of, partial)
    elif attempt.is_doubtful and failure and result.happened is False and not attempt.inherits_doubt:
        cause = StepFailure(failure.code, failure.message, Reason.STEP_FAILED)
        it_did_not(change, attempt, cause, retryable=failure.kind in ("retryable", "waiting"))
    elif attempt.is_doubtful and step.has_ended:
        attempts.ask_if_it_happened(change, attempt)


def correct_step(change: Change, attempt: Attempt, result: Result) -> None:
    """After the late result of a call of a run. No step builds on it, so even one that has failed can be put right."""
    step, failure = change.get(Step, attempt.step_id), result.cause
    if not (result.happened and step.is_call):
        return
    presumed, told = attempt.failure, failure and {"code": failure.code, "message": failure.message}
    attempts.set_outcome(change, attempt, Outcome.HAPPENED)
    change.update(attempt, failure=failure and {"kind": failure.kind, "code": failure.code, "message": failure.message})
    if step.state != Step.State.FAILED or step.failure["code"] != (presumed or {}).get("code"):
        return
    change.update(step, failure=told)
    if failure:
        change.record("step.failed", step, code=failure.code, message=failure.message, partial=False)
    else:
        stored = next(iter(change.rows(attempt.artifacts.order_by("-pk"))), None)
        output = safe_output(change, attempt.preview, result.output)
        outputs.deliver(change, step, stored or store_artifact(change, attempt, output, attempt.source))


def it_happened(
    change: Change,
    attempt: Attempt,
    output: Any,
    source: Source,
    receipt: Any = None,
    as_of: datetime | None = None,
    partial: StepFailure | None = None,
) -> None:
    step = change.get(Step, attempt.step_id)
    artifact = store_artifact(change, attempt, output, source, as_of)
    carrier = attempts.attempt_in_doubt(change, step)
    if carrier is None and attempt.outcome == Outcome.RETRIED and not _has_effect(change, attempt):
        _contradict_answer(change, attempt, happened=True)  # a person said of its retry that nothing happened
        attempts.set_outcome(change, attempt, Outcome.HAPPENED)
    record_effect(change, attempt, artifact, receipt)
    if carrier is None or carrier.state == Attempt.State.RUNNING or carrier.idempotency_key != attempt.idempotency_key:
        return
    _settle(change, carrier, Outcome.HAPPENED)
    if not step.has_ended:
        withdraw_approval(change, step, english("An earlier attempt turned out to have worked."))
        if partial:
            failures.fail(change, step, partial)
        else:
            outputs.deliver(change, step, artifact)


def it_did_not(change: Change, attempt: Attempt, cause: StepFailure, *, retryable: bool = True) -> None:
    step = change.get(Step, attempt.step_id)
    _settle(change, attempt, Outcome.NOTHING)
    if step.state == Step.State.IN_DOUBT:
        (failures.retry if retryable else failures.fail)(change, step, cause)


def _settle(change: Change, attempt: Attempt, outcome: Attempt.Outcome) -> None:
    attempts.set_outcome(change, attempt, outcome)
    void_gates(change, attempt.doubts.open(), english("The attempt's own result arrived, and answered the question."))
    change.consider(*change.steps([attempt.step_name]).values())  # a replacement may have waited for this


def _has_effect(change: Change, attempt: Attempt) -> bool:
    return change.plan.effects.filter(step_id=attempt.step_name, idempotency_key=attempt.idempotency_key).exists()


def _contradict(change: Change, attempt: Attempt, result: Result) -> None:
    if result.happened:
        attempts.set_outcome(change, attempt, Outcome.HAPPENED)
        artifact = store_artifact(change, attempt, result.output, attempt.source, result.as_of)
        record_effect(change, attempt, artifact, result.receipt)
        change.calls_to_evaluate.add(attempt.call)
    if attempt.doubts.filter(state__in=[Gate.State.APPROVED, Gate.State.REJECTED]).exists():
        _contradict_answer(change, attempt, happened=bool(result.happened))


def _contradict_answer(change: Change, attempt: Attempt, *, happened: bool) -> None:
    evidence = (
        english("A person answered that {attempt} did not happen. Its own result came later, and says that it did.")
        if happened
        else english("A person answered that {attempt} happened. Its own result came later, and says that it did not.")
    ).format(attempt=attempt)
    raise_trigger(
        change, Reason.NEW_INFORMATION, evidence, [id for id in [attempt.step_name] if id in change.graph.nodes]
    )
