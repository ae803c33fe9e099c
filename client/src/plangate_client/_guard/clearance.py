"""Asking about a guarded call until it is cleared or refused. All of this runs on the client's own loop."""

from plangate_client._attempt import LEASE_SECONDS, logger
from plangate_client._call_poll import CallPoll, Unsettled
from plangate_client._deadline import Deadline
from plangate_client._feedback import with_feedback
from plangate_client._guard.call import Call
from plangate_client._guard.run import RunCalls
from plangate_client.errors import ApiError, PlangateError, Refused, WaitTimeout
from plangate_client.models import CallAnswer, CallCleared, CallRefused, CallWaiting, Feedback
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
        self.feedback: list[Feedback] = []  # all that the answers about this call have carried
        self._poll: CallPoll | None = None
        self._waiting: CallWaiting | None = None
        self._may_be_old = False  # whether a process before this one may have used the id up

    async def until_cleared(self) -> CallCleared:
        self._choose_id()
        while self._is_about_another(answer := await self._final_answer()):
            self.call_id, self._waiting = self.calls.new_id(self.call), None
        self.feedback = answer.feedback
        if self.calls.plan_id and not isinstance(answer, CallRefused):  # whose message has it
            self.calls.feedback.add(answer.feedback)
        match answer:
            case CallCleared():
                return answer
            case CallRefused():
                raise Refused(answer.code, with_feedback(answer.message, answer.feedback))
            case CallWaiting():
                self.calls.left_waiting[self.call_id] = self.call.name
                raise self._timeout(answer)
        message = f"Plangate or another process has made the call {answer.step_id}, so it was not made here."
        raise MadeElsewhere("claimed_elsewhere", message, answer)

    async def withdraw(self) -> None:
        if self._poll:
            await self._poll.withdraw(BusinessError("Its caller gave up.", code="cancelled"))

    def cancel_request(self) -> None:
        if self._poll:
            self._poll.cancel_request()

    async def _final_answer(self) -> CallAnswer:
        self._poll = CallPoll(self.calls.client, self.call_id, self._send)
        # A gate outlives a restart of the server, and so does the wait.
        return await self._poll.until_final(self._deadline_for, self._note_waiting, outlasts_outages=True)

    def _deadline_for(self, answer: Unsettled) -> Deadline:
        if isinstance(answer, CallWaiting):
            return self._deadline if answer.gate else self._gateless_deadline
        # Only a caller who named the call wants the result that another process is getting.
        return self._gateless_deadline if self.is_named else Deadline(0)

    def _choose_id(self) -> None:
        calls = self.calls
        if not self.is_named:
            left = next((id for id, name in calls.left_waiting.items() if name == self.call.name), None)
            self.call_id, self._may_be_old = left or calls.new_id(self.call), calls.resumable and not left
        calls.left_waiting.pop(self.call_id, None)
        calls.paused.discard(self.call.name)

    def _is_about_another(self, answer: CallAnswer) -> bool:
        """Whether the id that the guard chose belongs to an earlier call, or was withdrawn by another process."""
        if self.is_named or isinstance(answer, CallCleared | CallWaiting):
            return False
        code = answer.code if isinstance(answer, CallRefused) else None
        return code == "withdrawn" or (self._may_be_old and code in (None, "cancelled"))

    async def _note_waiting(self, answer: CallWaiting) -> None:
        before, gate = self._waiting and self._waiting.gate, answer.gate
        if gate and not (before and before.id == gate.id):
            logger.warning("Waiting for a person: %s", gate.url)
        self._waiting, self._may_be_old = answer, False

    def _timeout(self, last: CallWaiting) -> WaitTimeout:
        seconds, where = self._deadline_for(last).seconds, f"It waits at {last.gate.url}" if last.gate else last.why
        timeout = WaitTimeout("timeout", f"The call was not cleared within {seconds:g} s, so it was not made. {where}")
        timeout.plan_id, timeout.call_id = last.plan_id, self.call_id
        if last.gate:
            timeout.gate_id, timeout.gate_url = last.gate.id, last.gate.url
        return timeout

    async def _send(self, wait: float) -> CallAnswer:
        calls, call = self.calls, self.call
        calls.were_asked = True
        try:
            with calls.outbox.sending() as messages:
                return await calls.client.ask(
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
                    messages=messages,
                    on_behalf_of=call.on_behalf_of or calls.on_behalf_of,
                    tool_hint=call.hint,
                )
        except ApiError as error:
            if error.code in ("plan_ended", "plan_not_open", "plan_purged"):
                raise Refused("plan_ended", f"The run takes no more calls. {error.message}") from None
            if error.problems:
                raise Refused(error.code, error.message, error.problems) from None
            raise
