"""Whether the time of a gate or an approval is up."""

from plans.models import Gate, Step
from plans.runtime.base.change import Change
from plans.runtime.state import allowances, attempts


def has_expired(change: Change, gate: Gate) -> bool:
    """Whether the gate's time is up. While its call may be under way, it waits for the outcome."""
    if gate.expires_at is None or gate.expires_at > change.now:
        return False
    if gate.kind == Gate.Kind.ALLOWANCE:
        return not allowances.at(change, gate).ending
    if gate.kind != Gate.Kind.STEP:
        return gate.is_open
    step = change.get(Step, gate.step_id)
    return step.gate_id == gate.pk and is_unclaimed(change, step)


def is_unclaimed(change: Change, step: Step) -> bool:
    """Whether the step's call is still to be made, with no attempt live or in doubt."""
    awaits_retry = step.state == Step.State.WAITING and step.due_at is not None
    return (step.state in Step.UNCLAIMED or awaits_retry) and not attempts.attempt_in_doubt(change, step)
