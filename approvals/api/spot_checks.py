"""Calls that ran with nobody asked, and were picked for a look afterwards."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import reverse
from ninja import Query, Router
from pydantic import BaseModel, Field

from accounts.http import Request
from plans.api.common import Page, Paging, answers
from plans.core.base.base_schema import BaseSchema
from plans.models import SpotCheck
from plans.runtime.actions.judge_spot_check import judge_spot_check

router = Router(tags=["Spot checks"])


class Verdict(BaseSchema):
    verdict: str = Field(description="`fine` or `should_have_asked`.")
    comment: str = ""


class SpotCheckAnswer(BaseModel):
    id: int
    url: str
    plan_id: str
    step_id: str
    tool: str | None
    args: dict[str, Any]
    allowed_by: list[str]
    started_at: datetime
    state: str
    person: str | None
    comment: str


@router.get("/spot-checks", response=answers(Page[SpotCheckAnswer]))
def list_spot_checks(
    request: Request, paging: Query[Paging], state: SpotCheck.State = SpotCheck.State.OPEN
) -> dict[str, Any]:
    return paging.page(_checks(request).filter(state=state), _check_json)


@router.post("/spot-checks/{int:check_id}/verdict", response=answers(SpotCheckAnswer))
def give_verdict(request: Request, check_id: int, body: Verdict) -> dict[str, Any]:
    """`should_have_asked` needs a comment, and ends any allowance that covered the call."""
    judge_spot_check(get_object_or_404(_checks(request), pk=check_id), request.user, body.verdict, body.comment)
    return _check_json(get_object_or_404(_checks(request), pk=check_id))


def _checks(request: Request) -> QuerySet[SpotCheck]:
    return SpotCheck.objects.visible_to(request.user).of_calls_made().select_related("attempt", "person")


def _check_json(check: SpotCheck) -> dict[str, Any]:
    attempt = check.attempt
    return {
        "id": check.pk,
        "url": settings.PLANGATE_URL + reverse("spot-check", args=[check.pk]),
        **{key: attempt.preview[key] for key in ("plan_id", "step_id", "tool", "args")},
        "allowed_by": attempt.allowed_by or [],
        "started_at": attempt.started_at,
        "state": check.state,
        "person": check.person and check.person.name,
        "comment": check.comment,
    }
