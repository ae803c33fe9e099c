"""Audit and Insights. An agent gets its own plans only."""

import json
from datetime import date, datetime
from typing import Any

from django.http import Http404, StreamingHttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from accounts.http import Request
from audit import search
from audit.downloads import CSV, audit_csv
from audit.figures import FIGURES
from audit.insights import Insights, Total
from audit.models import Measure, Record
from audit.search import Period, Search
from plans.api.common import Page, Paging, answers
from plans.core.policy.document import Via

router = Router(tags=["Audit"])

_ROWS = {"description": "A heading, and a row for each record", "content": {CSV: {"schema": {"type": "string"}}}}


class AuditRecord(BaseModel):
    at: datetime
    person: str
    outcome: Record.Outcome
    plan_id: str
    agent: str
    version: int | None
    step_id: str | None
    tool: str | None
    summary: str
    args: dict[str, Any] | None
    comment: str
    reasons: list[str]
    gate: int | None
    digest: str | None
    seq: int
    url: str
    policy: int | None = Field(description="The number of the policy under which a person decided")
    via: Via | None = Field(description="How a person decided. A passkey that was not confirmed gives `page`")
    vouchers: list[str] = Field(description="Who else was behind the token or sign-in with which they decided")
    authority: Record.Authority | None = Field(description="On whose word an effect's call was made")
    approvers: list[str] = Field(description="Who approved an effect's call, or granted its allowance")


class Amount(BaseModel):
    value: float | None = Field(description="Null where there is nothing to count")
    part: float
    whole: float


class InsightFigure(Amount):
    title: str
    definition: str
    kind: str
    by_label: dict[str, Amount]


class InsightSpan(BaseModel):
    since: date
    until: date
    completion: Amount
    success: Amount


class InsightsAnswer(BaseModel):
    figures: dict[str, InsightFigure]
    trend: list[InsightSpan]


class PlanShare(BaseModel):
    plan_id: str
    label: str
    part: float
    whole: float


@router.get("/audit", response=answers(Page[AuditRecord]))
def search_audit(request: Request, wanted: Query[Search], paging: Query[Paging]) -> dict[str, Any]:
    """Decisions, effects, triggers, replans and endings across plans, newest first."""
    found = search.search(request.user, wanted, paging.after, paging.limit)
    items = [search.as_json(record) | {"args": json.loads(record.args or "null")} for record in found.records]
    return {"items": items, "next": found.next}


@router.get("/audit.csv", response=answers(None), openapi_extra={"responses": {200: _ROWS}})
def download_audit(request: Request, wanted: Query[Search]) -> StreamingHttpResponse:
    """Every match of the same search."""
    return audit_csv(request, wanted)


@router.get("/insights", response=answers(InsightsAnswer))
def read_insights(request: Request, period: Query[Period]) -> dict[str, Any]:
    """The figures for the plans that were submitted in a period."""
    insights = Insights(request.user, period)
    return {
        "figures": {name: _figure(total) for name, total in insights.totals.items()},
        "trend": [
            {"since": since, "until": until, **{name: _amount(total) for name, total in totals.items()}}
            for since, until, totals in insights.trend
        ],
    }


@router.get("/insights/{figure}/plans", response=answers(Page[PlanShare]))
def list_plans_behind(
    request: Request, figure: str, period: Query[Period], paging: Query[Paging], label: str | None = None
) -> dict[str, Any]:
    """Each plan's share of a figure."""
    if figure not in FIGURES:
        raise Http404(f"There is no such figure. These exist: {', '.join(FIGURES)}.")
    return paging.page(Insights(request.user, period).behind(figure, label), _share)


def _amount(total: Total) -> dict[str, Any]:
    return {"value": total.value, "part": total.part, "whole": total.whole}


def _figure(total: Total) -> dict[str, Any]:
    labelled = total.ranked if total.figure.kind in ("count", "mean") else []
    described = {name: str(words) for name, words in total.figure._asdict().items()}
    return {**described, **_amount(total), "by_label": {label: _amount(t) for label, t in labelled}}


def _share(measure: Measure) -> dict[str, Any]:
    return {"plan_id": measure.plan.plan_id, "label": measure.label, "part": measure.part, "whole": measure.whole}
