"""Gates as the API gives them."""

from datetime import datetime
from typing import Any

from django.conf import settings
from pydantic import BaseModel

from plans import progress
from plans.models import Gate
from plans.policies import in_force
from plans.runtime.gates import lapsed_approvals


class Requirement(BaseModel):
    group: str | None
    quorum: int
    rule: str | None
    why: str
    escalate_after: float | None
    escalate_to: str | None


class Decision(BaseModel):
    person: str
    decision: str
    comment: str
    at: datetime
    counts: bool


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
    flags: list[str]
    requires: list[Requirement]
    decisions: list[Decision]
    note: str
    answer_schema: dict[str, Any] | None
    opened_at: datetime
    expires_at: datetime | None


def gate_json(gate: Gate) -> dict[str, Any]:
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
        "opened_at",
        "expires_at",
    )
    lapsed = {made.pk for made in lapsed_approvals(gate, in_force().policy)} if gate.is_open else set()
    return {name: getattr(gate, name) for name in same} | {
        "url": settings.PLANGATE_URL + gate.get_absolute_url(),
        "plan_id": gate.plan.plan_id,
        "step_id": gate.step.step_id if gate.step else None,
        "show": gate.shown,
        "answer_schema": progress.answer_schema(gate) if gate.is_open else None,
        "flags": gate.all_flags,
        "decisions": [
            {"person": made.person.name, "decision": made.decision, "comment": made.comment, "at": made.decided_at}
            | {"counts": made.pk not in lapsed}
            for made in gate.decisions.all()
        ],
    }
