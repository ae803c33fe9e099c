from datetime import datetime
from typing import Annotated, Any, Literal

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.cache import add_never_cache_headers
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from accounts.http import Request
from plans.api.common import Page, Paging, answers, get_plan
from plans.api.gate_answers import GateAnswer, gate_json
from plans.api.schemas import Comparison
from plans.core.base.base_schema import BaseSchema, Count, Id
from plans.core.evaluation.allowance_terms import Terms
from plans.core.evaluation.amendment import Amendment
from plans.errors import Unusable
from plans.models import Comment, Gate
from plans.queries import comparison
from plans.queries.comments import Draft
from plans.runtime.actions.amend_plan import amend_plan, amend_review
from plans.runtime.actions.comment import comment_on
from plans.runtime.actions.decide import decide
from plans.runtime.actions.edit_call import edit
from plans.runtime.actions.reveal import reveal
from plans.runtime.actions.revoke import revoke

router = Router(tags=["Gates"])


class NewDecision(BaseSchema):
    decision: Literal["approve", "reject", "keep"]
    digest: str
    comment: str = ""
    output: Any = None
    allow: Annotated[list[Terms], Field(max_length=20, description="Allowances to grant with the approval.")] = []


class Edit(Amendment):
    digest: str
    args: dict[str, Any] | None = Field(None, description="For a call or an allowance. The others are for a review.")
    comment: str = ""


class PlanEdit(Amendment):
    base_version: Count
    comment: str = ""


class AmendedPlan(GateAnswer):
    diff: Comparison


class Revocation(BaseSchema):
    comment: str


class Revealed(BaseModel):
    values: dict[str, Any] = Field(description="Each value, by its mask.")


class NewPassageComment(BaseSchema):
    text: str
    first_line: int = Field(description="Lines count from 1.")
    last_line: int | None = None
    argument: str | None = Field(None, description="Needed if the call has several in Markdown.")


class PassageComment(BaseModel):
    argument: str
    first_line: int
    last_line: int
    passage: str
    author: str
    text: str
    at: datetime


@router.get("/gates", response=answers(Page[GateAnswer]))
def list_gates(
    request: Request,
    paging: Query[Paging],
    plan: Id | None = None,
    state: Gate.State | None = None,
    kind: Gate.Kind | None = None,
) -> dict[str, Any]:
    filters = {"plan__plan_id": plan, "state": state, "kind": kind}
    gates = _gates(request).filter(**{k: v for k, v in filters.items() if v})
    return paging.page(gates, lambda gate: gate_json(gate, request.user))


@router.get("/gates/{int:gate_id}", response=answers(GateAnswer))
def read_gate(request: Request, gate_id: int) -> dict[str, Any]:
    return gate_json(get_object_or_404(_gates(request), pk=gate_id), request.user)


@router.post("/gates/{int:gate_id}/decisions", response=answers(GateAnswer))
def decide_gate(request: Request, gate_id: int, body: NewDecision) -> dict[str, Any]:
    """Decide on the preview that has this `digest`. A rejection needs a comment."""
    gate = _gate(request, gate_id)
    decide(gate, request.user, body.decision, body.digest, body.comment, output=body.output, allow=body.allow)
    return read_gate(request, gate_id)


@router.post("/gates/{int:gate_id}/edit", response=answers(GateAnswer, 201))
def edit_gate(request: Request, gate_id: int, body: Edit) -> Status[Any]:
    """Change some of a call's arguments, or an allowance's terms, or amend a plan. The answer is the new gate."""
    gate = _gate(request, gate_id)
    if body.args is not None and (gate.kind == Gate.Kind.REVIEW or not body.is_empty):
        raise Unusable("not_editable", "A call takes `args`. A plan's review takes `drop`, `step_args` and `stop_at`.")
    if gate.kind == Gate.Kind.REVIEW or not body.is_empty:
        new = amend_review(gate, request.user, body.digest, body, body.comment)
    else:
        new = edit(gate, request.user, body.digest, body.args or {}, body.comment)
    return Status(201, read_gate(request, new.pk))


@router.post("/plans/{plan_id}/edit", response=answers(AmendedPlan, 201))
def edit_plan(request: Request, plan_id: str, body: PlanEdit) -> Status[Any]:
    """Amend the steps that have yet to start. The answer is the new version's review, with its diff."""
    new = amend_plan(get_plan(request, plan_id), request.user, body.base_version, body, body.comment)
    diff = comparison.Comparison(get_plan(request, plan_id), None, new.version).as_json()
    return Status(201, {**read_gate(request, new.pk), "diff": diff})


@router.post("/gates/{int:gate_id}/revoke", response=answers(GateAnswer))
def revoke_gate(request: Request, gate_id: int, body: Revocation) -> dict[str, Any]:
    """Void a gate or an approval whose call has not been claimed, which fails its step. Or end an allowance."""
    revoke(_gate(request, gate_id), request.user, body.comment)
    return read_gate(request, gate_id)


@router.post("/gates/{int:gate_id}/reveal", response=answers(Revealed))
def reveal_values(request: Request, response: HttpResponse, gate_id: int) -> dict[str, Any]:
    """The masked values of an open gate, for whoever may decide it. This is recorded. No declared secret is given."""
    add_never_cache_headers(response)
    return {"values": reveal(_gate(request, gate_id), request.user)}


@router.get("/gates/{int:gate_id}/comments", response=answers(Page[PassageComment]))
def list_passage_comments(request: Request, gate_id: int, paging: Query[Paging]) -> dict[str, Any]:
    return paging.page(_gate(request, gate_id).comments.select_related("author"), _comment_json)


@router.post("/gates/{int:gate_id}/comments", response=answers(PassageComment, 201))
def comment_on_passage(request: Request, gate_id: int, body: NewPassageComment) -> Status[Any]:
    """Comment on lines of an argument in Markdown. A rejection carries every comment to the agent."""
    (comment,) = comment_on(_gate(request, gate_id), request.user, [Draft(**body.model_dump())])
    return Status(201, _comment_json(comment))


def _comment_json(comment: Comment) -> dict[str, Any]:
    same = {name: getattr(comment, name) for name in ("argument", "first_line", "last_line", "passage", "text")}
    return same | {"author": comment.author.name, "at": comment.created_at}


def _gate(request: Request, gate_id: int) -> Gate:
    return get_object_or_404(Gate.objects.visible_to(request.user), pk=gate_id)


def _gates(request: Request) -> QuerySet[Gate]:
    return Gate.objects.visible_to(request.user).select_related("plan", "step").prefetch_related("decisions__person")
