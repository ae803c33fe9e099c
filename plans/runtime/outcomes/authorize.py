"""Checking, under the lock, that the person may decide at a gate."""

from django.core.exceptions import PermissionDenied

from accounts.models import User
from ledger.english import english
from plans.errors import Conflict, Overtaken
from plans.models import Gate, Step
from plans.queries.authority import requirements_for, why_cannot_decide, writer_of, wrote_active_version
from plans.queries.reasons import what_happened
from plans.runtime.base.change import Change
from plans.runtime.outcomes import apply_decision
from plans.runtime.scheduling.advance import process_step
from plans.runtime.state.expiry import has_expired
from plans.runtime.state.gates import acted_for


def authorize(change: Change, gate: Gate) -> dict[str, object]:
    """Refuse the change's actor unless they may decide. Returns their authority, for the ledger."""
    assert change.actor
    # Read again under the lock: the request may have waited while they were deactivated.
    person = change.get(User, change.actor.pk)
    if gate.step_id and (step := change.get(Step, gate.step_id)).due_at and step.state in Step.UNCLAIMED:
        process_step(change, step)  # who may decide is a matter for the policy in force
    change.update(gate, authors=sorted({*gate.authors, *acted_for(change)}))  # their account may be newer than the gate
    gate.plan, writer = change.plan, writer_of(change.plan)
    if cause := why_cannot_decide(person, gate, change.policy, change.now, writer):
        raise PermissionDenied(cause)
    requirements = requirements_for(person, gate, change.policy, change.now)
    return {
        "policy": change.in_force.hash,
        "rules": [requirement.rule for requirement in requirements if requirement.rule],
        "groups": sorted({g for r in requirements for g in r.groups(gate.age(change.now)) if g in person.groups}),
        "self_approval": person.pk in gate.authors or wrote_active_version(person, gate, writer),
    }


def require_preview(gate: Gate, digest: str) -> None:
    if digest != gate.digest:
        raise Conflict("stale_preview", english("That digest is not this gate's, so you may have seen other values."))


def require_open(change: Change, gate: Gate) -> None:
    if gate.is_open and has_expired(change, gate):
        apply_decision.expire_gate(change, gate)
    if not gate.is_open:
        raise Overtaken("gate_closed", what_happened(gate))
