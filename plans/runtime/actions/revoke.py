"""Taking back an allowance, or a gate or an approval before its call is claimed."""

from accounts.models import Role, User
from ledger.english import english
from plans.errors import Conflict, Unusable
from plans.models import Gate, Step
from plans.queries.reasons import what_happened
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes import apply_decision
from plans.runtime.state import allowances
from plans.runtime.state.expiry import is_unclaimed
from plans.runtime.transaction import plan_transaction


@retrying
def revoke(gate: Gate, person: User, comment: str) -> Gate:
    """Any reviewer of the plan's team may, since it only ever stops a call."""
    person.require(english("revoke a gate"), Role.REVIEWER)
    if not comment.strip():
        raise Unusable("comment_required", english("Say why, in a comment. The planner reads it."))
    with plan_transaction(gate.plan_id, person) as change:
        change.plan.require_team(person, change.policy, english("revoke its gates"))
        gate = change.get(Gate, gate.pk)
        if gate.kind == Gate.Kind.ALLOWANCE:
            if allowances.at(change, gate).ending:
                is_with_plan = change.plan.has_ended and not change.plan.is_holder
                raise Conflict("gate_closed", english("The plan has ended.") if is_with_plan else what_happened(gate))
            apply_decision.revoke(change, gate, comment.strip())
            return gate
        if gate.step_id is None or gate.kind in Gate.ABOUT_THE_PAST:
            raise Conflict("not_revocable", english("This gate holds no approval of a step. Decide it instead."))
        if not (gate.is_open or (gate.kind, gate.state) == (Gate.Kind.STEP, Gate.State.APPROVED)):
            raise Conflict("gate_closed", what_happened(gate))
        step = change.get(Step, gate.step_id)
        if gate.kind == Gate.Kind.STEP and not (step.gate_id == gate.pk and is_unclaimed(change, step)):
            raise Conflict(
                "already_claimed", english("The call has already been claimed, so it is too late to revoke it.")
            )
        apply_decision.revoke(change, gate, comment.strip())
    return gate
