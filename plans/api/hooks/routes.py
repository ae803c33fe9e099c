"""A coding assistant's hooks, answered in their own language."""

import logging
from typing import Any
from urllib.parse import quote

from asgiref.sync import sync_to_async
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from ninja import Field, Query, Router, Schema
from ninja.errors import AuthenticationError

from accounts.http import Request, TokenAuth
from accounts.rate_limits import RateLimited
from plans.api.call_wait import CallWait
from plans.api.common import answers
from plans.api.hooks import answers as replies
from plans.api.hooks import reports
from plans.api.hooks.call_requests import call_request_of
from plans.api.hooks.events import PLAN_TOOL, Assistant, Event
from plans.core.base.problems import InvalidDocument
from plans.errors import Refusal
from plans.runtime.actions import withdraw_calls

router = Router(tags=["Hooks"])
logger = logging.getLogger(__name__)

MAX_WAIT = 3600


class WaitQuery(Schema):
    wait: float = Field(50, ge=0, allow_inf_nan=False, description="Seconds. More than 3600 counts as 3600.")


# Only a question counts toward the rate limit: a report that was held back would falsify the record.
@router.post("/hooks/{assistant}", response=answers(dict[str, Any]), auth=TokenAuth(rate_limited=False))
async def answer_hook(
    request: Request, response: HttpResponse, assistant: Assistant, body: Event, query: Query[WaitQuery]
) -> dict[str, Any]:
    """Take a hook's JSON, and answer as a hook does. A call that waits for people is held for `wait` seconds."""
    if not request.user.is_agent:
        raise PermissionDenied("A hook takes only an agent's token, because the model can read it.")
    response["Plangate-Agent"] = quote(request.user.name)
    if not body.asks:
        return await sync_to_async(reports.take)(assistant, request.user, body)
    # An assistant can take an error status for leave to go on, so whatever goes wrong is a refusal.
    try:
        return await _ask(request, assistant, body, min(query.wait, MAX_WAIT))
    except (Refusal, InvalidDocument, PermissionDenied, RateLimited) as error:
        return replies.refusal(body, replies.why_refused(error))
    except AuthenticationError:
        return replies.refusal(body, "Plangate did not allow this. The assistant's token is no longer valid.")
    except Exception:
        logger.exception("A hook of %s could not be answered", assistant.label)
        return replies.refusal(body, "Plangate could not answer, so this was not done. Try again later.")


async def _ask(request: Request, assistant: Assistant, event: Event, seconds: float) -> dict[str, Any]:
    call = call_request_of(assistant, request.user, event)
    wait = CallWait(request, call, seconds, is_leased=True)

    def reply() -> dict[str, Any]:
        return replies.to_call(assistant, event, call.args, wait.last)

    def look() -> dict[str, Any] | None:
        return None if wait.ask().is_worth_waiting_on else reply()

    def first_look() -> dict[str, Any] | None:
        TokenAuth()(request)  # which counts it
        found = look()
        if event.tool_name == PLAN_TOOL:
            reports.supersede_plans(wait.last.plan_pk, request.user, but=wait.last.call_pk)
        return found

    def give_up() -> dict[str, Any]:
        withdraw_calls.give_up(wait.last)
        return reply()

    return await wait.until_answered(first_look, look, give_up)
