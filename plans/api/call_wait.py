"""Asking about a call and waiting for its answer, for `POST /calls` and for the hooks."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from asgiref.sync import sync_to_async
from django.utils import timezone

from accounts.http import Request
from plans.api.delegation import authenticate_again
from plans.queries.call_status import CallAnswer
from plans.runtime.actions import request_call
from plans.wakeups import long_polls, topics

Body = dict[str, Any]
# It calls `CallWait.ask`, and gives the body of the response, or None to go on waiting.
Look = Callable[[], Body | None]


class CallWait:
    """The asker is on record as listening, and meanwhile no other id takes its call over.

    That is for the whole wait, or with `renew_seconds` only a little past each renewal, so that the call is soon free
    if the server dies.
    """

    last: CallAnswer

    def __init__(
        self,
        request: Request,
        call: request_call.CallRequest,
        seconds: float,
        renew_seconds: float = long_polls.MAX_WAIT,
    ) -> None:
        self._request, self._call, self._renew_seconds = request, call, renew_seconds
        self._ends = timezone.now() + timedelta(seconds=seconds)
        self._body: Body | None = None
        self._has_asked = False
        self._looked_up: request_call.LookedUp | None = None

    def ask(self) -> CallAnswer:
        listens_until = min(self._ends, timezone.now() + timedelta(seconds=1.5 * self._renew_seconds))
        self.last = request_call.request_call(self._request.user, self._call, listens_until, self._looked_up)
        self._has_asked, self._looked_up = True, None
        self._call = self._call.model_copy(update={"messages": []})  # they are stored now
        return self.last

    async def until_answered(self, look: Look, first_look: Look | None = None) -> Body | None:
        """None once the time is up, or when the server needs the connection."""
        first = asyncio.ensure_future(sync_to_async(self._first_look)(first_look or look, look))
        try:
            # Shielded, since its thread goes on when the asker hangs up, and records that they are listening.
            self._body = await asyncio.shield(first)
            if self._body is None:
                await self._wait(look)
        except asyncio.CancelledError:
            if await first is None:
                await sync_to_async(request_call.stop_listening)(self.last)
            raise
        return self._body

    def _first_look(self, first: Look, again: Look) -> Body | None:
        """The lookup comes between two looks, since a look may hold the lock of an idempotency key throughout."""
        body = first()
        self._looked_up = request_call.look_up_for(self.last) if self._has_asked else None
        return again() if self._looked_up else body

    async def _wait(self, look: Look) -> None:
        def look_again(*, renews: bool = False) -> bool:
            authenticate_again(self._request)
            if renews or not self.last.still_stands():
                self._body = look()
            return self._body is not None

        plan_pk, clock = self.last.plan_pk, asyncio.get_running_loop().time
        watched = [topics.plan(plan_pk), topics.claims(self._request.user.pk, plan_pk)]
        while (left := (self._ends - timezone.now()).total_seconds()) > 0:
            renews_at = clock() + self._renew_seconds
            if await long_polls.wait_for(look_again, watched, min(left, self._renew_seconds)):
                return
            if left <= self._renew_seconds or clock() < renews_at:  # the time is up, or the wait was ended early
                return
            if await sync_to_async(look_again)(renews=True):
                return
