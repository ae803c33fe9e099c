"""Submitting, reading and steering plans."""

from typing import Any

from asgiref.sync import sync_to_async
from ninja import Field, Query, Router, Status

from accounts.http import Request
from ledger.db.transactions import snapshot
from ledger.models import Event
from plans.api import schemas
from plans.api.common import Page, Paging, Wait, answers, get_plan, raw_body, syntax_of
from plans.api.delegation import authenticate_again
from plans.api.idempotency import idempotent
from plans.api.serializers import brief_json, plan_json, status_json
from plans.core.base.base_schema import BaseSchema, Id
from plans.core.plan.document import THINK
from plans.models import Plan
from plans.models.in_force import in_force
from plans.queries.lineage import above_new_plan
from plans.queries.listed_status import statuses_of, with_latest_version
from plans.runtime.actions import control_plan
from plans.runtime.actions.idempotency import Reply
from plans.runtime.actions.submit_plan import Submission, validate
from plans.wakeups import long_polls, topics

router = Router(tags=["Plans"])


class Reason(BaseSchema):
    reason: str = ""


class Closing(Reason):
    drop_failed: bool = False
    result: Any = Field(None, description="Of a sub-agent's run: the output of the step that delegated it.")


class EventPaging(Paging):
    wait: Wait = 0


@router.get("/tools", response=answers(Page[schemas.Tool]))
def list_tools(request: Request, paging: Query[Paging]) -> dict[str, Any]:
    """The tools that the caller may use."""
    policy = in_force().policy
    above = above_new_plan(request.user).lineage.grants(policy)
    grants = [grant for grant in (policy.grant(request.user.name), *(each for _, each in above)) if grant is not None]
    public = {
        "risk",
        "description",
        "capabilities",
        "cost",
        "idempotent",
        "repeatable",
        "secret",
        "secret_output",
        "args_schema",
        "allowances",
    }
    tools = [
        {"name": name, **tool.model_dump(include=public), "run_by": "plangate" if tool.run else "agent"}
        for name, tool in (*policy.tools.items(), (THINK, policy.tool(THINK)))
        if all(set(tool.capabilities) <= set(grant) for grant in grants)
    ]
    end = paging.after + paging.limit
    return {"items": tools[paging.after : end], "next": end if end < len(tools) else None}


@router.post("/validate", response=answers(schemas.Report), openapi_extra=raw_body("Document"))
def validate_plan(request: Request) -> dict[str, Any]:
    """Find a document's problems, and store nothing."""
    return validate(request.body, syntax_of(request), request.user.name, above=above_new_plan(request.user)).as_json()


@router.post("/plans", response=answers(schemas.Plan, 200, 201), openapi_extra=raw_body("Document"))
def submit_plan(request: Request) -> Status[Any]:
    """Submit a plan. The same `plan_id` and document again answer 200."""

    submission = Submission(request.user, request.body, syntax_of(request))

    def act() -> Reply:
        plan, is_new = submission.store()
        return Reply(201 if is_new else 200, None, plan.pk)

    reply = idempotent(request, act, lambda plan_pk: plan_json(Plan.objects.visible_to(request.user).get(pk=plan_pk)))
    assert reply
    return Status(reply.status, reply.body)


@router.get("/plans", response=answers(schemas.PlanList))
def list_plans(
    request: Request,
    paging: Query[Paging],
    state: Plan.State | None = None,
    prefix: Id | None = None,
    brief: bool = False,
) -> dict[str, Any]:
    """`prefix` is how the plans' ids begin, in any letter case. A `brief` list leaves out all that is in a plan."""
    filters = {"state": state, "plan_id__istartswith": prefix, "parent_attempt": request.user.acts_for}
    plans = (
        Plan.objects.visible_to(request.user)
        .of_work()
        .filter(**{name: value for name, value in filters.items() if value})
    )
    with snapshot():
        page = paging.page(
            with_latest_version(plans).select_related("parent"), brief_json if brief else lambda plan: plan
        )
        return page if brief else page | {"items": [status_json(status) for status in statuses_of(page["items"])]}


@router.get("/plans/{plan_id}", response=answers(schemas.Plan))
def read_plan(request: Request, plan_id: str, version: int | None = None) -> dict[str, Any]:
    return plan_json(get_plan(request, plan_id), version)


@router.get("/plans/{plan_id}/events", response=answers(Page[schemas.Event]))
async def list_events(request: Request, plan_id: str, paging: Query[EventPaging]) -> dict[str, Any]:
    """The plan's events after `after`. With `wait`, it waits that long for one."""
    plan = await sync_to_async(get_plan)(request, plan_id)
    events = Event.objects.filter(stream__name=plan.plan_id).select_related("stored")

    def look() -> dict[str, Any] | None:
        page = paging.page(events, lambda event: {**event.fields, "hash": event.hash, "data": event.data}, key="seq")
        return page if page["items"] else None

    found = await long_polls.wait_for(look, [topics.plan(plan.pk)], paging.wait)
    if paging.wait:
        await sync_to_async(authenticate_again)(request)
        await sync_to_async(get_plan)(request, plan_id)
    return found or {"items": [], "next": None}


@router.post("/plans/{plan_id}/pause", response=answers(schemas.Plan))
def pause_plan(request: Request, plan_id: str, body: Reason = Reason()) -> dict[str, Any]:
    """Start no further step. Running ones finish."""
    control_plan.pause(get_plan(request, plan_id), request.user, body.reason)
    return read_plan(request, plan_id)


@router.post("/plans/{plan_id}/resume", response=answers(schemas.Plan))
def resume_plan(request: Request, plan_id: str, body: Reason = Reason()) -> dict[str, Any]:
    control_plan.resume(get_plan(request, plan_id), request.user, body.reason)
    return read_plan(request, plan_id)


@router.post("/plans/{plan_id}/cancel", response=answers(schemas.Plan))
def cancel_plan(request: Request, plan_id: str, body: Reason = Reason()) -> dict[str, Any]:
    control_plan.cancel(get_plan(request, plan_id), request.user, body.reason)
    return read_plan(request, plan_id)


@router.post("/plans/{plan_id}/close", response=answers(schemas.Plan))
def close_plan(request: Request, plan_id: str, body: Closing = Closing()) -> dict[str, Any]:
    """Say that no more steps will follow. `drop_failed` first drops the failed steps and resolves their triggers."""
    control_plan.close(
        get_plan(request, plan_id), request.user, body.reason, drop_failed=body.drop_failed, result=body.result
    )
    return read_plan(request, plan_id)
