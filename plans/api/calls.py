"""One request asks about one call."""

from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.urls import reverse
from ninja import Router
from pydantic import Field

from accounts.http import Request
from accounts.models import User
from plans.api import schemas
from plans.api.call_wait import CallWait
from plans.api.common import Wait, answers, get_plan
from plans.api.gate_answers import gate_json
from plans.api.idempotency import idempotent, is_repeated
from plans.api.serializers import feedback_json
from plans.core.base.base_schema import BaseSchema, Id
from plans.queries.call_status import CallAnswer
from plans.runtime.actions import request_call, take_feedback
from plans.runtime.actions.describe_tool import Hint, describe_tool
from plans.runtime.actions.idempotency import Reply
from plans.storage.vault import StoredVault
from plans.wakeups import long_polls

router = Router(tags=["Calls"])


class NewCall(request_call.CallRequest):
    wait: Wait = 0
    tool_hint: Hint | None = Field(None, description="It only fills the form in which an admin rates the tool.")


class Withdrawal(BaseSchema):
    plan_id: Id
    call_id: request_call.CallId


@router.post("/calls", response=answers(schemas.CallAnswer), exclude_unset=True)
async def ask_about_call(request: Request, body: NewCall) -> dict[str, Any]:
    """Ask whether one call may be made. Asking again with the same `call_id` is safe, at any time."""
    wait = CallWait(request, body, min(body.wait, long_polls.MAX_WAIT))

    def act() -> Reply | None:
        answer = wait.ask()
        # Any other answer can be had again by asking, and `waiting` must not be.
        return Reply(200, _answer_json(answer, request.user), answer.plan_pk) if answer.state == "run" else None

    def look() -> dict[str, Any] | None:
        if reply := idempotent(request, act):  # which is stored, and so holds handles
            return {**reply.body, "args": StoredVault(reply.body["plan_id"], reply.plan_pk).opened(reply.body["args"])}
        return None if body.wait and wait.last.is_worth_waiting_on else _answer_json(wait.last, request.user)

    def first_look() -> dict[str, Any] | None:
        if body.tool_hint:
            describe_tool(request.user, body.tool, body.tool_hint)
        return None if body.wait and wait.resume() and not is_repeated(request) else look()

    return await wait.until_answered(first_look, look, lambda: _answer_json(wait.last, request.user))


@router.post("/calls/withdraw", response=answers(schemas.CallAnswer), exclude_unset=True)
def withdraw_call(request: Request, body: Withdrawal) -> dict[str, Any]:
    """Take a waiting call out of the inbox. One that has been made, or is being made, stays as it is."""
    plan = get_plan(request, body.plan_id)
    if plan.owner_id != request.user.pk:
        raise PermissionDenied("Only whoever asked about a call may withdraw it.")
    return _call_json(request_call.withdraw(request.user, plan, body.call_id), request.user)


def _answer_json(answer: CallAnswer, asker: User) -> dict[str, Any]:
    return _call_json(answer, asker) | feedback_json(take_feedback.for_call(answer))


def _call_json(answer: CallAnswer, asker: User) -> dict[str, Any]:
    details, url = dict(answer.details), settings.PLANGATE_URL + reverse("plan", args=[answer.plan_id])
    if gate := details.get("gate"):
        details["gate"] = gate_json(gate, asker, is_undecided=answer.is_undecided)
    return {"plan_id": answer.plan_id, "step_id": answer.step_id, "url": url, "state": answer.state, **details}
