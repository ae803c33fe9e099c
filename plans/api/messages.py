"""A plan's conversation."""

from datetime import datetime
from typing import Any

from ninja import Query, Router
from pydantic import BaseModel

from accounts.http import Request
from plans.api.common import Page, Paging, answers, get_plan
from plans.core.base.base_schema import BaseSchema, Many
from plans.core.plan.messages import NewMessage, OnBehalfOf
from plans.models import Message
from plans.runtime.actions.add_messages import add_messages

router = Router(tags=["Messages"])


class NewMessages(BaseSchema):
    messages: Many[NewMessage] = []
    on_behalf_of: OnBehalfOf | None = None


class MessageCount(BaseModel):
    count: int


class StoredMessage(BaseModel):
    id: str
    role: str
    text: str
    at: datetime


@router.post("/plans/{plan_id}/messages", response=answers(MessageCount))
def add_to_conversation(request: Request, plan_id: str, body: NewMessages) -> dict[str, int]:
    """A message whose id is stored is skipped, so sending again is safe. The answer counts all that are stored."""
    return {"count": add_messages(get_plan(request, plan_id), request.user, body.messages, body.on_behalf_of)}


@router.get("/plans/{plan_id}/messages", response=answers(Page[StoredMessage]))
def list_messages(request: Request, plan_id: str, paging: Query[Paging]) -> dict[str, Any]:
    return paging.page(get_plan(request, plan_id).messages.all(), _message_json, "number")


def _message_json(message: Message) -> dict[str, Any]:
    return {"id": message.message_id, "role": message.role, "text": message.text, "at": message.created_at}
