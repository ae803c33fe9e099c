"""Managing users and their tokens. Only admins may."""

from datetime import datetime
from typing import Annotated, Any

from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from pydantic import AwareDatetime, BaseModel, Field

from accounts import memberships
from accounts.http import Request
from accounts.models import Role, User
from accounts.tokens import issue_token, revoke_token
from accounts.users import add_user, change_user
from ledger.fields import prose
from plans.api.common import Page, Paging, answers
from plans.core.base.base_schema import AnyCase, BaseSchema, Many

router = Router(tags=["Users"])


class NewUser(BaseSchema):
    name: str
    role: Annotated[Role, AnyCase]
    groups: Many[str] = []
    password: str | None = None


class UserChange(BaseSchema):
    role: Annotated[Role, AnyCase] | None = None
    groups: Many[str] | None = None
    permanent: Annotated[Many[str], Field(description="Groups to be in with no end, though they had one.")] = []
    active: bool | None = None


class Membership(BaseSchema):
    group: str
    until: AwareDatetime


class NewToken(BaseSchema):
    label: str = ""


class IssuedToken(BaseModel):
    name: str
    token: str


class Token(BaseModel):
    id: int
    prefix: str
    label: str
    created_at: datetime
    revoked_at: datetime | None


class UserAnswer(BaseModel):
    name: str
    role: str
    groups: list[str]
    groups_until: dict[str, datetime]
    away_until: datetime | None
    active: bool
    sso_subject: str | None
    tokens: list[Token]


@router.post("/users", response=answers(IssuedToken, 201))
def create_user(request: Request, body: NewUser) -> Status[Any]:
    """Add a user. The token in the answer is never shown again."""
    user = add_user(request.user, body.name, body.role, body.groups, body.password)
    return Status(201, {"name": user.name, "token": issue_token(request.user, user)})


@router.get("/users", response=answers(Page[UserAnswer]))
def list_users(request: Request, paging: Query[Paging]) -> dict[str, Any]:
    request.user.require("manage users")
    return paging.page(User.objects.prefetch_related("tokens"), _user_json)


@router.patch("/users/{name}", response=answers(UserAnswer))
def update_user(request: Request, name: str, body: UserChange) -> dict[str, Any]:
    """Change a role or groups, or deactivate. It reaches approvals that have not been used yet."""
    access: dict[str, Any] = {"role": body.role, "groups": body.groups, "permanent": body.permanent}
    return _user_json(change_user(request.user, _user(request, name), **access, is_active=body.active))


@router.post("/users/{name}/memberships", response=answers(UserAnswer))
def add_membership(request: Request, name: str, body: Membership) -> dict[str, Any]:
    """Put a person in a group until a time, or move that time."""
    return _user_json(memberships.add_until(request.user, _user(request, name), body.group, body.until))


@router.delete("/users/{name}/memberships", response=answers(UserAnswer))
def end_membership(request: Request, name: str, group: str) -> dict[str, Any]:
    """End a membership before its time."""
    return _user_json(memberships.end_early(request.user, _user(request, name), group))


@router.post("/users/{name}/tokens", response=answers(IssuedToken, 201))
def create_token(request: Request, name: str, body: NewToken = NewToken()) -> Status[Any]:
    return Status(201, {"name": name, "token": issue_token(request.user, _user(request, name), body.label)})


@router.delete("/users/{name}/tokens/{int:token_id}", response=answers(None, 204))
def delete_token(request: Request, name: str, token_id: int) -> Status[None]:
    revoke_token(request.user, get_object_or_404(_user(request, name).tokens, pk=token_id))
    return Status(204, None)


def _user(request: Request, name: str) -> User:
    request.user.require("manage users")
    return get_object_or_404(User, name=prose(name))


def _user_json(user: User) -> dict[str, Any]:
    tokens = [Token.model_validate(token, from_attributes=True) for token in user.tokens.all()]
    return {
        "name": user.name,
        "role": user.role,
        "groups": user.groups,
        "groups_until": user.groups_until,
        "away_until": user.away_until if user.is_away else None,
        "active": user.is_active,
        "sso_subject": user.sso_subject or None,
        "tokens": tokens,
    }
