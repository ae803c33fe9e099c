"""Asking about a call and waiting for its answer, for `POST /calls` and for the hooks."""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from asgiref.sync import sync_to_async
from django.utils import timezone

from accounts.http import Request
from plans.api.delegation import authenticate_again
from plans.models.in_force import in_force
from plans.queries.call_status import CallAnswer, WaitingCall, answer_at_gate
from plans.runtime.actions import request_call
from plans.runtime.actions.keep_listening import extend_listening, listen_again
from plans.wakeups import bus, long_polls, topics

Body = dict[str, Any]
# It calls `CallWait.ask`, and gives the body of the response, or None to go on waiting.
Look = Callable[[], Body | None]

LEASE = timedelta(seconds=15)  # `renew_listeners` runs every 10

_leased: set["CallWait"] = set()


class CallWait:
    """The asker is on record as listening, and meanwhile no other id takes its call over.

    That is for the whole wait or, if it `is_leased`, only while this server keeps saying so: the call is then soon
    free if the server dies.
    """

    last: CallAnswer
    plan_pk: int
    call_pk: int

    def __init__(
        self, request: Request, call: request_call.CallRequest, seconds: float, *, is_leased: bool = False
    ) -> None:
        self._request, self._call, self._is_leased = request, call, is_leased
        self._ends, self._wait = timezone.now() + timedelta(seconds=seconds), long_polls.Wait(seconds)
        self._waiting: WaitingCall | None = None
        self._has_asked = self._must_ask = False
        self._looked_at = bus.mark()
        self._looked_up: request_call.LookedUp | None = None

    def ask(self) -> CallAnswer:
        listens_until = min(self._ends, timezone.now() + LEASE) if self._is_leased else self._ends
        self.last = last = request_call.request_call(self._request.user, self._call, listens_until, self._looked_up)
        self.plan_pk, self.call_pk, self._waiting = last.plan_pk, last.call_pk, last.waiting_call
        self._has_asked, self._looked_up = True, None
        self._call = self._call.model_copy(update={"messages": []})  # they are stored now
        return last

    def resume(self) -> bool:
        """Go on waiting where an earlier request left off, if that is all there is to do. A look then need not ask."""
        if found := listen_again(self._request.user, self._call, self._ends):
            self.plan_pk, self.call_pk, self._waiting = found.plan_pk, found.call_pk, found
        return found is not None

    def ask_soon(self) -> None:
        """From any thread."""
        self._must_ask = True
        self._wait.wake()

    async def until_answered(self, first_look: Look, look: Look, give_up: Callable[[], Body]) -> Body:
        """`give_up` answers from `last` once the time is up, or when the server needs the connection."""
        first = asyncio.ensure_future(sync_to_async(self._first_look)(first_look, look))
        try:
            # Shielded, since its thread goes on when the asker hangs up, and records that they are listening.
            if (body := await asyncio.shield(first)) is not None:
                return body
            if self._has_asked and self._wait.is_over:
                return await sync_to_async(give_up)()
            body = await self._until_changed(look)
            return await sync_to_async(self._last_look)(look, give_up) if body is None else body
        except asyncio.CancelledError:
            if await first is None:
                await sync_to_async(request_call.stop_listening)(self.plan_pk, self.call_pk)
            raise

    def _first_look(self, first: Look, again: Look) -> Body | None:
        """The lookup comes between two looks, since a look may hold the lock of an idempotency key throughout."""
        body = first()
        self._looked_up = request_call.look_up_for(self.last) if self._has_asked else None
        return again() if self._looked_up else body

    async def _until_changed(self, look: Look) -> Body | None:
        if self._is_leased:
            _leased.add(self)
        try:
            while True:
                with self._wait.watching(watched := self._topics(), self._looked_at):
                    while watched == self._topics():
                        await self._wait.sleep()
                        if self._wait.is_over:
                            return None
                        self._looked_at = bus.mark()
                        if (body := await sync_to_async(self._look_again)(look)) is not None:
                            return body
        finally:
            _leased.discard(self)

    def _topics(self) -> list[str]:
        user_pk, plan_pk = self._request.user.pk, self.plan_pk
        if self._waiting:
            return [topics.user(user_pk), topics.step(plan_pk), topics.step(plan_pk, self._waiting.step_id)]
        return [topics.user(user_pk), topics.plan(plan_pk), topics.claims(user_pk, plan_pk)]

    def _look_again(self, look: Look) -> Body | None:
        authenticate_again(self._request)
        must_ask, self._must_ask = self._must_ask, False
        return look() if must_ask or not (self._waiting and self._waiting.step_pk()) else None

    def _last_look(self, look: Look, give_up: Callable[[], Body]) -> Body:
        authenticate_again(self._request)
        if answer := self._waiting and answer_at_gate(self._waiting, self._request.user, in_force().policy):
            self.last = answer
        elif (body := look()) is not None:
            return body
        return give_up()


def renew_listeners() -> datetime | None:
    """A timer. Those whose calls it does not find at a gate ask for themselves, which also covers a lost wake-up."""
    if not (waits := _leased.copy()):
        return None
    extended = extend_listening([wait.call_pk for wait in waits], LEASE)
    for wait in waits:
        if wait.call_pk not in extended:
            wait.ask_soon()
    return timezone.now()
