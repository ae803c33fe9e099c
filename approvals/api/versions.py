from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from pydantic import BaseModel

from accounts.http import Request
from plans.api import replans
from plans.api.common import Page, Paging, Problem, answers, get_plan
from plans.core.base.base_schema import BaseSchema, Id
from plans.models import Version
from plans.queries.comments import Remark, remarks
from plans.runtime.actions.comment import add_comment
from plans.storage.graphs import graph_of

# Django gives one path to one view, so the GET of /versions must be on the router that has its POST.
router: Router = replans.router


class NewComment(BaseSchema):
    text: str
    step_id: Id | None = None


class Comment(BaseModel):
    step_id: str | None
    author: str
    text: str
    at: datetime
    decision: str | None


class VersionAnswer(BaseModel):
    version: int
    base_version: int | None
    kind: str
    state: str
    author: str
    why: str
    resolves: list[int]
    document: dict[str, Any]
    amendment: dict[str, Any] | None
    warnings: list[Problem]
    comments: list[Comment]
    created_at: datetime
    published_at: datetime | None


@router.get("/plans/{plan_id}/versions", response=answers(Page[VersionAnswer]))
def list_versions(request: Request, plan_id: str, paging: Query[Paging]) -> dict[str, Any]:
    plan = get_plan(request, plan_id)
    said = remarks(plan)
    return paging.page(
        plan.versions.select_related("author"), lambda version: _version_json(version, said), key="number"
    )


@router.get("/plans/{plan_id}/versions/{int:number}", response=answers(VersionAnswer))
def read_version(request: Request, plan_id: str, number: int) -> dict[str, Any]:
    """A version's document, its why, and what reviewers said about it."""
    plan = get_plan(request, plan_id)
    return _version_json(get_object_or_404(plan.versions, number=number), remarks(plan))


@router.post("/plans/{plan_id}/versions/{int:number}/comments", response=answers(Comment, 201))
def comment_on_version(request: Request, plan_id: str, number: int, body: NewComment) -> Status[Any]:
    version = get_object_or_404(get_plan(request, plan_id).versions, number=number)
    return Status(201, add_comment(version, request.user, body.text, body.step_id)._asdict())


def _version_json(version: Version, said: list[Remark]) -> dict[str, Any]:
    same = ("kind", "why", "resolves", "amendment", "warnings", "created_at", "published_at")
    return {name: getattr(version, name) for name in same} | {
        "version": version.number,
        "document": version.document or graph_of(version.pk).document.as_json(),
        "base_version": version.base,
        "state": "published" if version.published_at else version.state,
        "author": version.author.name,
        "comments": [remark._asdict() for remark in said if remark.version == version.number],
    }
