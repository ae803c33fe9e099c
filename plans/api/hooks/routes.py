"""A coding assistant's hooks, answered in their own language."""

import asyncio
import logging
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import quote

from asgiref.sync import sync_to_async
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.utils import timezone
from ninja import Field, Query, Router, Schema
from ninja.errors import AuthenticationError

from accounts.http import Request, TokenAuth
from accounts.rate_limits import RateLimited
from plans.api.common import answers
from plans.api.delegation import authenticate_again
from plans.api.hooks import answers as replies
from plans.api.hooks import reports
from plans.api.hooks.call_requests import call_request_of
from plans.api.hooks.events import PLAN_TOOL, Assistant, Event
from plans.core.base.problems import InvalidDocument
from plans.errors import Refusal
from plans.queries.call_status import CallAnswer
from plans.runtime.actions import request_call
from plans.wakeups import long_polls

router = Router(tags=["Hooks"])
logger = logging.getLogger(__name__)

MAX_WAIT = 3600
# The asker says this often that it still listens, so that its gate is soon free to be picked up if the server dies.
SPELL_SECONDS = 10


class Patience(Schema):
    wait: float = Field(50, ge=0, allow_inf_nan=False, description="Seconds. More than 3600 counts as 3600.")


# Only a question counts toward the rate limit: a report that was held back would falsify the record.
@router.post("/hooks/{assistant}", response=answers(dict[str, Any]), auth=TokenAuth(rate_limited=False))
async def answer_hook(
    request: Request, response: HttpResponse, assistant: Assistant, body: Event, patience: Query[Patience]
) -> dict[str, Any]:
    """Take a hook's JSON, and answer as a hook does. A call that waits for people is held for `wait` seconds."""
    if not request.user.is_agent:
        raise PermissionDenied("A hook takes only an agent's token, because the model can read it.")
    response["Plangate-Agent"] = quote(request.user.name)
    if not body.asks:
        return await sync_to_async(reports.take)(assistant, request.user, body)
    # An assistant can take an error status for leave to go on, so whatever goes wrong is a refusal.
    try:
        return await _ask(request, assistant, body, min(patience.wait, MAX_WAIT))
    except (Refusal, InvalidDocument, PermissionDenied, RateLimited) as error:
        return replies.refusal(body, replies.why_refused(error))
    except AuthenticationError:
        return replies.refusal(body, "Plangate did not allow this. The assistant's token is no longer valid.")
    except Exception:
        logger.exception("A hook of %s could not be answered", assistant.label)
        return replies.refusal(body, "Plangate could not answer, so this was not done. Try again later.")


async def _ask(request: Request, assistant: Assistant, event: Event, wait: float) -> dict[str, Any]:
    agent, heard = request.user, list[CallAnswer]()
    question, ends = call_request_of(assistant, agent, event), timezone.now() + timedelta(seconds=wait)

    def reply() -> dict[str, Any]:
        return replies.to_call(assistant, event, question.args, heard[0])

    def look() -> list[dict[str, Any]]:
        """The reply, if there is one yet. It may be empty, and so comes in a list."""
        heard[:] = [
            request_call.request_call(
                agent, question, min(ends, timezone.now() + timedelta(seconds=1.5 * SPELL_SECONDS))
            )
        ]
        return [] if heard[0].is_worth_waiting_on else [reply()]

    def look_first() -> list[dict[str, Any]]:
        TokenAuth()(request)  # which counts it
        found = look()
        if event.tool_name == PLAN_TOOL:
            reports.supersede_plans(heard[0].plan_pk, agent, but=heard[0].call_pk)
        return found

    def look_again(*, renews: bool = False) -> list[dict[str, Any]]:
        authenticate_again(request)
        return look() if renews or not heard[0].still_stands() else []

    def give_up() -> dict[str, Any]:
        request_call.stop_listening(heard[0])
        return reply()

    first_look, clock = asyncio.ensure_future(sync_to_async(look_first)()), asyncio.get_running_loop().time
    try:
        found = await asyncio.shield(first_look)  # whose thread goes on when the asker hangs up
        topics = [long_polls.plan_topic(heard[0].plan_pk), long_polls.claims_topic(agent.pk, heard[0].plan_pk)]
        while not found and (left := (ends - timezone.now()).total_seconds()) > 0:
            spell_ends = clock() + SPELL_SECONDS
            found = await long_polls.wait_for(look_again, topics, min(left, SPELL_SECONDS))
            if found or clock() < spell_ends:  # the time is up, or the server needs the connection
                break
            found = await sync_to_async(partial(look_again, renews=True))()
    except asyncio.CancelledError:
        if not await first_look:
            await sync_to_async(request_call.stop_listening)(heard[0])
        raise
    return found[0] if found else await sync_to_async(give_up)()
