"""Triggers, new versions, diffs and added constraints."""

from typing import Annotated, Any

from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema, Status

from accounts.http import Request
from plans.api import schemas
from plans.api.common import answers, get_plan, raw_body, syntax_of
from plans.api.idempotency import idempotent
from plans.api.plans import Reason
from plans.api.serializers import trigger_json
from plans.core.base import parsing
from plans.core.base.base_schema import AnyCase, BaseSchema, Many
from plans.models import Constraint, Plan, Trigger
from plans.models.in_force import in_force
from plans.queries import progress
from plans.queries.amendments import undone_by
from plans.queries.comparison import Comparison
from plans.runtime.actions import constrain_plan
from plans.runtime.actions.idempotency import Reply
from plans.runtime.actions.raise_trigger import report_trigger, withdraw_trigger
from plans.runtime.actions.replan import Proposed, propose
from plans.storage.graphs import diff_of, graph_of

router = Router(tags=["Replanning"])


class Between(Schema):
    from_: int | None = Field(None, alias="from")
    to: int | None = None


class NewTrigger(BaseSchema):
    reason: Annotated[Trigger.Reason, AnyCase]
    evidence: Any
    steps: Many[str] = []
    assumptions: Many[str] = []


@router.post("/plans/{plan_id}/versions", response=answers(schemas.Proposed, 201), openapi_extra=raw_body("Proposal"))
def propose_version(request: Request, plan_id: str) -> Status[Any]:
    """Propose a version, as a patch or as a whole document."""
    plan, data = get_plan(request, plan_id), parsing.read(request.body, syntax_of(request))

    proposed = Proposed(plan, data)

    def act() -> Reply:
        version = propose(plan, request.user, proposed)
        state = "published" if version.published_at else "in_review"
        diff = version.diff
        if not version.published_at:
            undone = undone_by(version.plan, in_force().policy, graph_of(version.pk), version.number)
            diff = {**diff, "undoes": [each.as_json() for each in undone]}
        return Reply(
            201, {"version": version.number, "state": state, "diff": diff, "warnings": version.warnings}, plan.pk
        )

    reply = idempotent(request, act)
    assert reply
    if "kept" not in reply.body["diff"]:
        return Status(reply.status, {**reply.body, "diff": diff_of(plan.versions.get(number=reply.body["version"]))})
    return Status(reply.status, reply.body)


@router.get("/plans/{plan_id}/diff", response=answers(schemas.Comparison))
def read_diff(request: Request, plan_id: str, between: Query[Between]) -> dict[str, Any]:
    """Compare two versions. By default, the latest with the one that it follows."""
    return Comparison(get_plan(request, plan_id), between.from_, between.to).as_json()


@router.post("/plans/{plan_id}/triggers", response=answers(schemas.Trigger, 201))
def raise_trigger(request: Request, plan_id: str, body: NewTrigger) -> Status[Any]:
    """Report a reason to replan. Nothing in its scope starts until a version resolves it."""
    plan = get_plan(request, plan_id)
    trigger = report_trigger(plan, request.user, body.reason.value, body.evidence, body.steps, body.assumptions)
    return Status(201, read_trigger(request, plan_id, trigger.pk))


@router.get("/plans/{plan_id}/triggers/{int:trigger_id}", response=answers(schemas.Trigger))
def read_trigger(request: Request, plan_id: str, trigger_id: int) -> dict[str, Any]:
    plan = get_plan(request, plan_id)
    trigger = get_object_or_404(plan.triggers, pk=trigger_id)
    return trigger_json(
        trigger, [] if trigger.resolved_by_id or trigger.withdrawn_at else progress.scope(plan, [trigger])
    )


@router.post("/plans/{plan_id}/triggers/{int:trigger_id}/withdraw", response=answers(schemas.Trigger))
def withdraw_raised_trigger(request: Request, plan_id: str, trigger_id: int, body: Reason = Reason()) -> dict[str, Any]:
    """Withdraw a trigger that a person raised. An agent never may."""
    plan = get_plan(request, plan_id)
    withdraw_trigger(plan, request.user, get_object_or_404(plan.triggers, pk=trigger_id).pk, body.reason)
    return read_trigger(request, plan_id, trigger_id)


@router.post(
    "/plans/{plan_id}/constraints", response=answers(schemas.AddedConstraint, 201), openapi_extra=raw_body("Constraint")
)
def add_constraint(request: Request, plan_id: str) -> Status[Any]:
    """Add a constraint that no version can remove."""
    plan = get_plan(request, plan_id)
    constraint = constrain_plan.add_constraint(plan, request.user, parsing.read(request.body, syntax_of(request)))
    return Status(201, _constraint_json(plan, constraint))


@router.get("/plans/{plan_id}/constraints", response=answers(schemas.StandingConstraints))
def list_constraints(request: Request, plan_id: str) -> dict[str, Any]:
    """The constraints that were added in mid-run, and have not been lifted."""
    standing = get_plan(request, plan_id).constraints.filter(lifted_at=None).select_related("author").order_by("pk")
    return {"items": [{"id": each.pk, "constraint": each.rule, "author": each.author.name} for each in standing]}


@router.post("/plans/{plan_id}/constraints/{int:constraint_id}/lift", response=answers(schemas.AddedConstraint))
def lift_constraint(request: Request, plan_id: str, constraint_id: int, body: Reason = Reason()) -> dict[str, Any]:
    """Lift a constraint that a person added. An agent never may."""
    plan = get_plan(request, plan_id)
    constraint = get_object_or_404(plan.constraints, pk=constraint_id)
    constrain_plan.lift_constraint(plan, request.user, constraint.pk, body.reason)
    return _constraint_json(plan, constraint)


def _constraint_json(plan: Plan, constraint: Constraint) -> dict[str, Any]:
    plan.refresh_from_db(fields=["constraint_version"])
    return {"id": constraint.pk, "constraint": constraint.rule, "constraint_version": plan.constraint_version}
