"""Asking about a guarded call until it is cleared or refused. All of this runs on the client's own loop."""

import asyncio
from contextlib import suppress

from plangate_client._attempt import LEASE_SECONDS, logger
from plangate_client._deadline import Deadline
from plangate_client._guard.call import Call
from plangate_client._guard.run import RunCalls
from plangate_client.errors import ApiError, PlangateError, Refused, Unavailable, WaitTimeout
from plangate_client.models import CallAnswer, CallCleared, CallRefused, CallRunning, CallWaiting
from plangate_client.results import BusinessError


class MadeElsewhere(PlangateError):
    def __init__(self, code: str, message: str, answer: CallAnswer | None = None) -> None:
        super().__init__(code, message)
        self.answer = answer


class Clearance:
    """`wait` bounds the whole wait. One that is not at a gate, as for a free slot, gets at least `grace`."""

    def __init__(self, calls: RunCalls, call: Call, call_id: str | None, wait: float | None, grace: float = 0) -> None:
        self.calls, self.call, self.call_id, self.is_named = calls, call, call_id or "", call_id is not None
        self._deadline = Deadline(wait)
        self._gateless_deadline = Deadline(None if wait is None else max(wait, grace))
        self._request: asyncio.Task[CallAnswer] | None = None
        self._waiting: CallWaiting | None = None
        self._may_be_old = False  # whether a process before this one may have used the id up

    async def until_cleared(self) -> CallCleared:
        self._choose_id()
        answer = await self._ask(0)  # with no wait, so that the gate's address is logged at once
        while not isinstance(answer, CallCleared):
            if isinstance(answer, CallWaiting):
                self._note_waiting(answer)
                answer = await self._wait(answer, self._deadline if answer.gate else self._gateless_deadline)
            elif self._is_about_another(answer):
                self.call_id, self._waiting = self.calls.new_id(self.call), None
                answer = await self._ask(0)
            elif isinstance(answer, CallRefused):
                raise Refused(answer.code, answer.message)
            elif isinstance(answer, CallRunning) and self.is_named and not self._gateless_deadline.has_passed:
                await asyncio.sleep(0.25)  # the server does not hold a request while another process has the call
                answer = await self._ask(self._gateless_deadline.next_poll())
            else:
                message = f"Plangate or another process has made the call {answer.step_id}, so it was not made here."
                raise MadeElsewhere("claimed_elsewhere", message, answer)
        return answer

    async def withdraw(self) -> None:
        """The request is heard out, since an answer that clears the call may be on its way."""
        if self._request is None:
            return
        client = self.calls.client
        with suppress(PlangateError):
            await client.withdraw((self._waiting or await self._request).plan_id, self.call_id)
        if isinstance(answer := await self._request, CallCleared):
            await client.report(answer.attempt_id, BusinessError("Its caller gave up.", code="cancelled"))

    def cancel_request(self) -> None:
        if self._request:
            self._request.cancel()

    def _choose_id(self) -> None:
        calls = self.calls
        if not self.is_named:
            left = next((id for id, name in calls.left_waiting.items() if name == self.call.name), None)
            self.call_id, self._may_be_old = left or calls.new_id(self.call), calls.resumable and not left
        calls.left_waiting.pop(self.call_id, None)
        calls.paused.discard(self.call.name)

    def _is_about_another(self, answer: CallAnswer) -> bool:
        """Whether the id that the guard chose belongs to an earlier call, or was withdrawn by another process."""
        code = answer.code if isinstance(answer, CallRefused) else None
        return not self.is_named and (code == "withdrawn" or (self._may_be_old and code in (None, "cancelled")))

    def _note_waiting(self, answer: CallWaiting) -> None:
        before, gate = self._waiting and self._waiting.gate, answer.gate
        if gate and not (before and before.id == gate.id):
            logger.warning("Waiting for a person: %s", gate.url)
        self._waiting, self._may_be_old = answer, False

    async def _wait(self, last: CallWaiting, deadline: Deadline) -> CallAnswer:
        if deadline.has_passed:
            self.calls.left_waiting[self.call_id] = self.call.name
            where = f"It waits at {last.gate.url}" if last.gate else last.why
            message = f"The call was not cleared within {deadline.seconds:g} s, so it was not made. {where}"
            timeout = WaitTimeout("timeout", message)
            timeout.plan_id, timeout.call_id = last.plan_id, self.call_id
            if last.gate:
                timeout.gate_id, timeout.gate_url = last.gate.id, last.gate.url
            raise timeout
        try:
            return await self._ask(deadline.next_poll())
        except Unavailable as error:  # a gate outlives a restart of the server, and so does the wait
            logger.warning("%s. Still waiting.", error)
            await asyncio.sleep(min(deadline.next_poll(), 1))
            return last

    async def _ask(self, wait: float) -> CallAnswer:
        calls, call = self.calls, self.call
        calls.were_asked = True
        self._request = asyncio.create_task(
            calls.client.ask(
                call.tool,
                call.args,
                call_id=self.call_id,
                plan_id=calls.plan_id,
                goal=calls.goal or (None if calls.plan_id else f"Call {call.tool}"),
                why=call.why,
                wait=wait,
                timeout=call.timeout,
                lease=LEASE_SECONDS,
                take_over=not (self.is_named or calls.plan_id),
            )
        )
        try:
            return await asyncio.shield(self._request)
        except ApiError as error:
            if error.code in ("plan_ended", "plan_not_open", "plan_purged"):
                raise Refused("plan_ended", f"The run takes no more calls. {error.message}") from None
            if error.problems:
                raise Refused(error.code, error.message, error.problems) from None
            raise
