"""What one press on a gate's suggestion grants."""

from django.utils import timezone

from accounts.models import User
from ledger.english import english
from plans.core.evaluation.allowance_terms import Terms
from plans.errors import Conflict
from plans.models import Gate
from plans.models.in_force import in_force
from plans.queries.suggestions import mark_of, suggested_at


def suggestion_shown(gate: Gate, person: User, mark: str) -> list[Terms]:
    """The terms that a button with this mark showed. Of a closed gate none, and deciding will say what happened."""
    policy = in_force().policy
    if not gate.is_open:
        return []
    gate.plan.require_team(person, policy, english("grant it allowances"))
    suggested = suggested_at(gate, policy, timezone.now())
    if mark_of(suggested) != mark:
        raise Conflict(
            "stale_preview", english("Nothing was approved, because the gate's suggestion has changed. Read it again.")
        )
    return suggested
