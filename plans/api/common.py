"""What all routes share: finding a plan, reading a body, paging, and describing errors."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest
from ninja import Field, Schema
from pydantic import BaseModel

from accounts.http import Request
from ledger.fields import prose
from plans.core.base.parsing import Syntax
from plans.models import Plan

T = TypeVar("T")
M = TypeVar("M", bound=Model)

Wait = Annotated[float, Field(ge=0, allow_inf_nan=False, description="Seconds to wait. More than 60 counts as 60.")]


class Problem(BaseModel):
    code: str
    severity: str
    path: str
    step: str | None
    message: str
    line: int | None


class Error(BaseModel):
    code: str
    message: str
    problems: list[Problem] | None = None


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: int | None


class Paging(Schema):
    limit: int = Field(100, ge=1, le=1000)
    after: int = Field(0, ge=0, lt=2**63)

    def page(self, queryset: QuerySet[M], present: Callable[[M], Any], key: str = "pk") -> dict[str, Any]:
        found = list(queryset.filter(**{f"{key}__gt": self.after}).order_by(key)[: self.limit + 1])
        more = len(found) > self.limit
        return {
            "items": [present(row) for row in found[: self.limit]],
            "next": getattr(found[-2], key) if more else None,
        }


def answers(body: Any, *statuses: int) -> dict[int, Any]:
    """A route's possible answers: `body` with these statuses, or 200, and the errors."""
    return dict.fromkeys(statuses or (200,), body) | dict.fromkeys((401, 403, 404, 409, 413, 422, 429, 503), Error)


def raw_body(component: str) -> dict[str, Any]:
    """Describes a body that the route reads itself, so as to report its problems in a planner's terms."""
    content = {"schema": {"$ref": f"#/components/schemas/{component}"}}
    return {"requestBody": {"required": True, "content": {"application/json": content, "application/yaml": content}}}


def syntax_of(request: HttpRequest) -> Syntax | None:
    content_type = request.content_type or ""
    return "yaml" if content_type.endswith(("yaml", "yml")) else "json" if content_type.endswith("json") else None


def get_plan(request: Request, plan_id: str) -> Plan:
    """The plan, if the caller may know that it exists."""
    plan = Plan.objects.filter(plan_id=prose(plan_id)).first()
    if (
        plan is None
        or not plan.is_visible_to(request.user)
        or request.user.acts_for not in (None, plan.parent_attempt_id)
    ):
        raise Http404("There is no such plan.")
    return plan
