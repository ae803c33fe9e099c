"""Failing a step, and what its `on_failure` makes of that."""

from datetime import timedelta
from typing import Any, Self

from ledger.canonical import canonical
from ledger.english import english
from plans.core.evaluation import binding
from plans.core.evaluation.evaluator import REFUSALS, Refused
from plans.models import Artifact, Gate, Plan, Step, Trigger
from plans.runtime.base.change import Change
from plans.runtime.state import attempts
from plans.runtime.state.ending import end_plan, withdraw_approval
from plans.runtime.state.gates import close_gate, open_gate
from plans.runtime.state.triggers import raise_trigger

Reason = Trigger.Reason

MAX_BACK_OFF = 300
FREE_ATTEMPTS = 3


class StepFailure(Exception):
    """Why a step cannot go on. `names` are the steps for its trigger to name, if not the step itself."""

    def __init__(
        self, code: str, message: str, reason: Reason = Reason.CONTRACT_FAILED, names: list[str] | None = None
    ):
        super().__init__(message)
        self.code, self.message, self.reason, self.names = code, message, reason, names

    @classmethod
    def of(cls, refused: Refused) -> Self:
        return cls(refused.code, refused.message, Reason(refused.reason))

    def as_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message}


def fail(change: Change, step: Step, failure: StepFailure, partial: Artifact | None = None) -> None:
    if doubt(change, step):
        return
    spec = change.spec(step)
    withdraw_approval(change, step, english("The step failed: {message!s}").format(message=failure.message))
    if spec.on_failure == "retry_or_alternative" and spec.alternative and not step.alternative:
        unbound: dict[str, Any] = {
            "preview": None,
            "digest": "",
            "call": "",
            "gate": None,
            "awaits": "",
            "tries": 0,
            "edits": {},
        }
        change.move(step, Step.State.PENDING, {"alternative": True, **failure.as_json()}, alternative=True, **unbound)
        change.consider(step)
    elif spec.on_failure == "clarify":
        ask(change, step, failure)
    else:
        give_up(change, step, failure, partial)


def give_up(change: Change, step: Step, failure: StepFailure, partial: Artifact | None = None) -> None:
    """Fail with no alternative and no question."""
    on_failure = change.spec(step).on_failure
    if on_failure not in ("continue", "abort"):
        fail_with_trigger(change, step, failure, partial)
        return
    _mark_failed(change, step, failure, partial)
    if on_failure == "abort" and step.is_call and not step.attempts:
        end_plan(change, Plan.State.CANCELLED, reason=(english("Its one call was not made.") + " " + failure.message))
    elif on_failure == "abort":
        end_plan(
            change,
            Plan.State.FAILED,
            reason=english("The step {step_id} failed, and its on_failure is abort.").format(step_id=step.step_id),
        )


def fail_with_trigger(change: Change, step: Step, failure: StepFailure, partial: Artifact | None = None) -> None:
    """Fail whatever `on_failure` says, as when a person has spoken: the planner must hear of it."""
    if step.is_call:  # its agent hears of it in the answer, and needs no replan
        give_up(change, step, failure, partial)
        return
    _mark_failed(change, step, failure, partial)
    if step.undoes_id is None:
        raise_trigger(change, failure.reason, failure.message or failure.code, failure.names or [step.step_id])


def refuse(change: Change, step: Step, failure: StepFailure) -> None:
    """Fail a step on a person's word. If an earlier attempt may have run, that is still to be asked."""
    fail_with_trigger(change, step, failure)
    if attempt := attempts.attempt_in_doubt(change, step):
        attempts.ask_if_it_happened(change, attempt)


def expire(change: Change, gate: Gate, step: Step) -> None:
    cause = (
        english("Nobody decided before the gate expired.")
        if gate.is_open
        else english("The approval was not used before the gate expired.")
    )
    close_gate(change, gate, Gate.State.EXPIRED)
    give_up(change, step, StepFailure("expired", cause, Reason.AUTHORIZATION_REVOKED))


def ask(change: Change, step: Step, failure: StepFailure, answer_schema: dict[str, Any] | None = None) -> None:
    """Put the failure to a person as a question. An answer that fits `answer_schema` is the step's output."""
    if doubt(change, step):
        return
    question = failure.message or english("The step {step_id} failed with {code}. What should happen now?").format(
        step_id=step.step_id, code=failure.code
    )
    change.move(step, Step.State.WAITING, {"question": question})
    preview: dict[str, Any] = {
        "plan_id": change.plan.plan_id,
        "step_id": step.step_id,
        "question": question,
        "code": failure.code,
    }
    preview |= {"answer_schema": answer_schema} if answer_schema else {}
    open_gate(change, Gate.Kind.QUESTION, preview, question[:500], step)


def retry(change: Change, step: Step, failure: StepFailure, at_least: float = 0) -> None:
    """Try again after a back-off of `at_least` these seconds, if the step has attempts left."""
    if step.tries >= change.spec(step).budget.max_attempts:
        fail(change, step, failure)
    else:
        wait(change, step, failure, max(min(2 ** min(max(step.tries - 1, 0), 10), MAX_BACK_OFF), at_least))


def wait(change: Change, step: Step, failure: StepFailure, seconds: float, **fields: Any) -> None:
    if step.attempts >= FREE_ATTEMPTS:  # a report of a few bytes would otherwise store a large call without end
        if (charge := binding.charge(len(canonical(step.preview)))) > change.plan.reference_budget:
            message = (
                english("Its call is too large to be stored for more than {attempts} attempts.").format(
                    attempts=step.attempts
                )
                + " "
                + failure.message
            )
            fail(change, step, StepFailure("too_many_attempts", message, failure.reason))
            return
        change.plan.reference_budget -= charge
    why = {"retry_after": seconds, **failure.as_json()}
    change.move(step, Step.State.WAITING, why, due_at=change.now + timedelta(seconds=seconds), **fields)


def doubt(change: Change, step: Step) -> bool:
    """Put the step in doubt if one of its attempts may have had an effect. It cannot simply fail then."""
    attempt = attempts.attempt_in_doubt(change, step)
    if attempt:
        withdraw_approval(change, step, english("An earlier attempt is in doubt."))
        change.move(step, Step.State.IN_DOUBT)
        attempts.ask_if_it_happened(change, attempt)
    return attempt is not None


def _mark_failed(change: Change, step: Step, failure: StepFailure, partial: Artifact | None) -> None:
    why = {**failure.as_json(), "partial": partial is not None}
    if failure.code in REFUSALS and step.preview and step.state != Step.State.RUNNING:  # no other event has this call
        why |= {"tool": step.preview["tool"], "args": step.preview["args"], "policy": change.in_force.hash}
    change.move(step, Step.State.FAILED, why, failure=failure.as_json(), artifact=partial)
