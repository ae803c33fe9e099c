"""Asking for an allowance, and reading what is left of one."""

from typing import Any

from ninja import Query, Router, Status

from accounts.http import Request
from plans.api.common import Page, Paging, answers, get_plan
from plans.api.gate_answers import GateAnswer, gate_json
from plans.api.idempotency import idempotent
from plans.core.evaluation.allowance_terms import AllowanceRequest
from plans.models import Gate
from plans.runtime.actions.idempotency import Reply
from plans.runtime.actions.request_allowance import request_allowance

router = Router(tags=["Allowances"])


@router.post("/plans/{plan_id}/allowances", response=answers(GateAnswer, 201))
def ask_for_allowance(request: Request, plan_id: str, body: AllowanceRequest) -> Status[Any]:
    """Ask people to approve a bounded set of calls at once. The same request, while it is open, gives the same gate."""
    plan = get_plan(request, plan_id)
    reply = idempotent(request, lambda: Reply(201, request_allowance(plan, request.user, body).pk, plan.pk))
    assert reply
    return Status(201, gate_json(plan.gates.get(pk=reply.body), request.user))


@router.get("/plans/{plan_id}/allowances", response=answers(Page[GateAnswer]))
def list_allowances(request: Request, plan_id: str, paging: Query[Paging]) -> dict[str, Any]:
    """The gates of the plan's allowances. Each has its terms as its `preview`, and its use as `allowance`."""
    gates = get_plan(request, plan_id).gates.filter(kind=Gate.Kind.ALLOWANCE).select_related("allowance")
    return paging.page(gates.prefetch_related("decisions__person"), lambda gate: gate_json(gate, request.user))
