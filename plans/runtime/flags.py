"""What the plan's own history says about a call, and a person should know before it is made."""

from plans.models import Attempt, Gate, Step, Trigger
from plans.runtime.change import Change
from plans.runtime.failures import StepFailure

MAX_REJECTIONS = 3


class RejectedTooOften(StepFailure):
    def __init__(self) -> None:
        message = f"People have rejected this same call {MAX_REJECTIONS} times, so nobody was asked again."
        super().__init__("rejected", message, Trigger.Reason.REJECTED)


def flags_of(change: Change, step: Step, call: str) -> list[str]:
    plan, flags = change.plan, []
    if plan.writes:
        if plan.effects.filter(step_id=step.step_id).exists():
            flags.append(Gate.Flag.RAN_BEFORE.value)
        same_call = plan.attempts.filter(call=call, has_effects=True, outcome__in=Attempt.COUNTED)
        if same_call.exclude(step__step_id=step.step_id).exists():
            flags.append(Gate.Flag.REPEAT.value)
    if plan.rejections:
        closed = plan.gates.filter(state__in=[Gate.State.REJECTED, Gate.State.VOID], call=call, kind=Gate.Kind.STEP)
        refusals = [state for state, edited in closed.values_list("state", "edited") if edited or state == "rejected"]
        if refusals.count(Gate.State.REJECTED) >= MAX_REJECTIONS:
            raise RejectedTooOften
        if refusals:
            flags.append(Gate.Flag.REJECTED_BEFORE.value)
    return flags
