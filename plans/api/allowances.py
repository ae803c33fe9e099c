"""Asking for an allowance, and reading what is left of one."""

from typing import Any

from django.db.models import Q, QuerySet
from ninja import Query, Router, Status

from accounts.http import Request
from plans.api.common import Page, Paging, answers, get_plan
from plans.api.gate_answers import GateAnswer, gate_json
from plans.api.idempotency import idempotent
from plans.core.base.base_schema import Name
from plans.core.evaluation.allowance_terms import AllowanceRequest
from plans.models import Allowance, Gate, Plan
from plans.runtime.actions.idempotency import Reply
from plans.runtime.actions.request_allowance import request_allowance

router = Router(tags=["Allowances"])


@router.post("/plans/{plan_id}/allowances", response=answers(GateAnswer, 201))
def ask_for_allowance(request: Request, plan_id: str, body: AllowanceRequest) -> Status[Any]:
    """Ask people to approve a bounded set of calls at once. The same request, while it is open, gives the same gate."""
    plan = get_plan(request, plan_id)
    reply = idempotent(request, lambda: Reply(201, request_allowance(plan, request.user, body).pk, plan.pk))
    assert reply
    return Status(201, gate_json(_gates(request).get(pk=reply.body), request.user))


@router.get("/plans/{plan_id}/allowances", response=answers(Page[GateAnswer]))
def list_allowances(request: Request, plan_id: str, paging: Query[Paging]) -> dict[str, Any]:
    """The gates of the plan's allowances. Each has its terms as its `preview`, and its use as `allowance`."""
    plan = get_plan(request, plan_id)
    own = Allowance.objects.visible_to(request.user).filter(Q(plan=plan) | Q(origin=plan))
    return paging.page(_gates(request).filter(pk__in=own.values("gate")), lambda gate: gate_json(gate, request.user))


@router.get("/allowances", response=answers(Page[GateAnswer]))
def list_standing_allowances(
    request: Request, paging: Query[Paging], agent: Name | None = None, ended: bool | None = None
) -> dict[str, Any]:
    """The gates of standing allowances and of requests for them. `ended` picks those that are over, or the rest."""
    gates = _gates(request).filter(plan__kind=Plan.Kind.HOLDER)
    if ended is not None:
        gates = gates.exclude(allowance__ending="") if ended else gates.filter(allowance__ending="")
    gates = gates.filter(plan__owner__name=agent) if agent else gates
    return paging.page(gates, lambda gate: gate_json(gate, request.user))


def _gates(request: Request) -> QuerySet[Gate]:
    gates = Gate.objects.visible_to(request.user).filter(kind=Gate.Kind.ALLOWANCE)
    return gates.select_related("allowance", "plan__owner").prefetch_related("decisions__person")
