"""Showing an approver the values that are masked at a gate."""

from typing import Any

from accounts.models import Role, User
from ledger.english import english
from plans.models import Gate
from plans.queries.masked_values import revealed_at
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.authorize import authorize, require_open
from plans.runtime.transaction import plan_transaction


@retrying
def reveal(gate: Gate, person: User) -> dict[str, Any]:
    """Each value by its mask, for a person who may decide the gate. The ledger says that they looked."""
    person.require(english("reveal a value"), Role.REVIEWER)
    with plan_transaction(gate.plan_id, person) as change:
        gate = change.get(Gate, gate.pk)
        authorize(change, gate)
        require_open(change, gate)
        if values := revealed_at(gate, change.policy, change.vault):
            change.record("secret.revealed", asked=True, version=gate.version, gate=gate.pk, masks=list(values))
    return values
