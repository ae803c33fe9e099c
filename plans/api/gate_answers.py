"""Gates as the API gives them."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel, Field

from accounts.models import User
from plans.models import Allowance, Gate
from plans.models.in_force import in_force
from plans.queries import progress
from plans.queries.approvers import lapsed_approvals
from plans.queries.sources import sources_at
from plans.queries.suggestions import suggested_at


class Level(BaseModel):
    after: float
    group: str


class Requirement(BaseModel):
    group: str | None
    quorum: int
    rule: str | None
    why: str
    escalate_after: float | None
    escalate_to: str | None
    escalate_further: list[Level] = []
    via: list[str] | None = None


class Decision(BaseModel):
    person: str
    decision: str
    comment: str
    at: datetime
    counts: bool
    messages: int
    via: str | None
    vouchers: list[str]


class NotCovered(BaseModel):
    allowance: int
    code: str
    about: str
    why: str


class AllowanceUse(BaseModel):
    state: str
    calls: int
    calls_left: int
    totals: dict[str, float]
    totals_left: dict[str, float]
    used_at: datetime | None


class GateAnswer(BaseModel):
    id: int
    url: str
    plan_id: str
    version: int
    step_id: str | None
    kind: str
    state: str
    summary: str
    risk: str
    preview: dict[str, Any]
    digest: str
    show: list[dict[str, Any]]
    sources: dict[str, list[dict[str, str]]]
    flags: list[str]
    requires: list[Requirement]
    decisions: list[Decision]
    note: str
    allowance: AllowanceUse | None
    not_covered: list[NotCovered]
    suggested: list[dict[str, Any]] = Field(description="Terms to send as `allow`, to spare the next such question.")
    answer_schema: dict[str, Any] | None
    opened_at: datetime
    expires_at: datetime | None


def gate_json(gate: Gate, reader: User, *, is_undecided: bool = False) -> dict[str, Any]:
    """A caller that knows the gate to have no decision spares it the query."""
    same = (
        "id",
        "version",
        "kind",
        "state",
        "summary",
        "risk",
        "preview",
        "digest",
        "requires",
        "note",
        "not_covered",
        "opened_at",
        "expires_at",
    )
    policy, decisions = in_force().policy, [] if is_undecided else list(gate.decisions.all())
    lapsed = {made.pk for made in lapsed_approvals(gate, policy, decisions)}
    sources = sources_at(gate) if gate.plan.is_visible_to(reader, policy) else {}
    is_offered = gate.is_open and policy.has_allowances and gate.plan.has_on_team(reader, policy)
    suggested = suggested_at(gate, policy, timezone.now()) if is_offered else []
    return {name: getattr(gate, name) for name in same} | {
        "suggested": [terms.in_full() for terms in suggested],
        "url": settings.PLANGATE_URL + gate.get_absolute_url(),
        "plan_id": gate.plan.plan_id,
        "step_id": gate.step.step_id if gate.step else None,
        "show": gate.shown,
        "sources": {pointer: [each.as_json() for each in found] for pointer, found in sources.items()},
        "answer_schema": progress.answer_schema(gate) if gate.is_open else None,
        "flags": gate.all_flags,
        "allowance": _use(gate.allowance) if gate.kind == Gate.Kind.ALLOWANCE else None,
        "decisions": [
            {"person": made.person.name, "decision": made.decision, "comment": made.comment, "at": made.decided_at}
            | {"counts": made.pk not in lapsed, "via": made.via or None, "vouchers": made.vouchers}
            | {"messages": made.message_count}
            for made in decisions
        ],
    }


def _use(allowance: Allowance) -> dict[str, Any]:
    terms, drawn = allowance.terms, allowance.drawn
    return {
        "state": allowance.state,
        "used_at": allowance.used_at,
        "calls": drawn.calls,
        "calls_left": terms.max_calls - drawn.calls,
        "totals": {name: float(drawn.total(name)) for name in terms.max_total},
        "totals_left": {name: float(drawn.left(terms, name)) for name in terms.max_total},
    }
