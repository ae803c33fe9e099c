"""The policy's named values, and the changes that past decisions support."""

from typing import Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from accounts.http import Request
from accounts.models import Role
from approvals.policy_admin import set_value
from approvals.policy_admin.suggestions import Suggestion, suggestions
from plans.api.common import Page, Paging, answers
from plans.core.base.base_schema import BaseSchema
from plans.models.in_force import in_force

router = Router(tags=["Policy"])


class NewValue(BaseSchema):
    value: Any
    why: str = ""


class ValueAnswer(BaseModel):
    name: str
    value: Any
    policy: int = Field(description="The number of the version that is now in force.")


class SuggestionAnswer(BaseModel):
    id: str
    kind: str
    summary: str
    evidence: str
    decisions: int
    error_rate: float
    saves: int = Field(description="How many of the questions that it was drawn from would not have been asked.")
    policy: str | None = Field(description="The whole new text. Only admins get it.")


@router.put("/policy/values/{name}", response=answers(ValueAnswer))
def change_value(request: Request, name: str, body: NewValue) -> dict[str, Any]:
    """For reviewers of the value's `set_by` group. It makes a new version of the policy, in their name."""
    applied = set_value.set_value(request.user, name, body.value, body.why)
    return {"name": name, "value": applied.policy.values[name].value, "policy": applied.number}


@router.get("/suggestions", response=answers(Page[SuggestionAnswer]))
def list_suggestions(request: Request, paging: Query[Paging]) -> dict[str, Any]:
    """A suggestion changes nothing by itself."""
    request.user.require("read suggestions", Role.REVIEWER, Role.VIEWER)
    found, end = suggestions(request.user, in_force()), paging.after + paging.limit
    items = [_suggestion_json(each, with_text=request.user.is_admin) for each in found[paging.after : end]]
    return {"items": items, "next": end if end < len(found) else None}


def _suggestion_json(suggestion: Suggestion, *, with_text: bool) -> dict[str, Any]:
    told = {name: getattr(suggestion, name) for name in SuggestionAnswer.model_fields}
    return told if with_text else told | {"policy": None}
