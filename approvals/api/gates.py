from datetime import datetime
from typing import Any, Literal

from django.conf import settings
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from pydantic import BaseModel

from accounts.http import Request
from approvals.decide import decide
from approvals.edit import edit
from approvals.revoke import revoke
from plans.api.common import Page, Paging, answers
from plans.core.shapes import Id, Shape
from plans.models import Gate

router = Router(tags=["Gates"])


class NewDecision(Shape):
    decision: Literal["approve", "reject", "keep"]
    digest: str
    comment: str = ""
    output: Any = None


class Edit(Shape):
    digest: str
    args: dict[str, Any]
    comment: str = ""


class Revocation(Shape):
    comment: str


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
    opened_at: datetime
    expires_at: datetime | None


@router.get("/gates", response=answers(Page[GateAnswer]))
def list_gates(
    request: Request,
    paging: Query[Paging],
    plan: Id | None = None,
    state: Gate.State | None = None,
    kind: Gate.Kind | None = None,
) -> dict[str, Any]:
    filters = {"plan__plan_id": plan, "state": state, "kind": kind}
    return paging.page(_gates(request).filter(**{k: v for k, v in filters.items() if v}), _gate_json)


@router.get("/gates/{int:gate_id}", response=answers(GateAnswer))
def read_gate(request: Request, gate_id: int) -> dict[str, Any]:
    return _gate_json(get_object_or_404(_gates(request), pk=gate_id))


@router.post("/gates/{int:gate_id}/decisions", response=answers(GateAnswer))
def decide_gate(request: Request, gate_id: int, body: NewDecision) -> dict[str, Any]:
    """Decide on the preview that has this `digest`. A rejection needs a comment."""
    decide(_gate(request, gate_id), request.user, body.decision, body.digest, body.comment, output=body.output)
    return read_gate(request, gate_id)


@router.post("/gates/{int:gate_id}/edit", response=answers(GateAnswer, 201))
def edit_gate(request: Request, gate_id: int, body: Edit) -> Status[Any]:
    """Change some of the call's arguments. The answer is the gate on the new call."""
    new = edit(_gate(request, gate_id), request.user, body.digest, body.args, body.comment)
    return Status(201, read_gate(request, new.pk))


@router.post("/gates/{int:gate_id}/revoke", response=answers(GateAnswer))
def revoke_gate(request: Request, gate_id: int, body: Revocation) -> dict[str, Any]:
    """Void a gate or an approval whose call has not been claimed. Its step fails."""
    revoke(_gate(request, gate_id), request.user, body.comment)
    return read_gate(request, gate_id)


def _gate(request: Request, gate_id: int) -> Gate:
    return get_object_or_404(Gate.objects.visible_to(request.user), pk=gate_id)


def _gates(request: Request) -> QuerySet[Gate]:
    return Gate.objects.visible_to(request.user).select_related("plan", "step").prefetch_related("decisions__person")


def _gate_json(gate: Gate) -> dict[str, Any]:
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
    return {name: getattr(gate, name) for name in same} | {
        "url": settings.PLANGATE_URL + gate.get_absolute_url(),
        "plan_id": gate.plan.plan_id,
        "step_id": gate.step.step_id if gate.step else None,
        "show": gate.shown,
        "flags": gate.all_flags,
        "decisions": [
            {"person": made.person.name, "decision": made.decision, "comment": made.comment, "at": made.decided_at}
            for made in gate.decisions.all()
        ],
    }
