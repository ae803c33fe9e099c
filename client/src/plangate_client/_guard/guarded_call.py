"""One guarded call: all that comes before and after its function."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from plangate_client._attempt import LEASE_SECONDS, Attempt
from plangate_client._guard.clearance import Clearance
from plangate_client._guard.outcomes import Outcome, is_pause, of_raised, of_returned
from plangate_client._loop import block_on, wait_on
from plangate_client.errors import PlangateError, Refused
from plangate_client.results import BusinessError, Escalate, ToolError, Waiting

T = TypeVar("T")
# Binds a function to the arguments that were cleared. It raises ValueError if the function cannot take them.
Bind = Callable[[dict[str, Any]], Callable[[], T]]

_WITHDRAW_SECONDS = 5


class GuardedCall:
    """`make` and `amake` are for the caller's thread. The rest runs on the client's own loop."""

    def __init__(self, clearance: Clearance) -> None:
        self.clearance = clearance
        self.has_started = False  # from then on, an error is the function's own
        self._attempt: Attempt | None = None

    def make(self, bind: Bind[T], outcome_of: Callable[[T], Outcome] = of_returned) -> T:
        try:
            attempt = block_on(self.enter())
            with attempt.as_current():
                returned = self._start(bind, attempt)()
            outcome = outcome_of(returned)
        except BaseException as error:
            block_on(self.leave(error))
            raise
        block_on(self._report(attempt, outcome))
        return returned

    async def amake(self, bind: Bind[Awaitable[T]], outcome_of: Callable[[T], Outcome] = of_returned) -> T:
        try:
            attempt = await wait_on(self.enter())
            with attempt.as_current():
                returned = await self._start(bind, attempt)()
            outcome = outcome_of(returned)
        except BaseException as error:
            await asyncio.shield(wait_on(self.leave(error)))
            raise
        await asyncio.shield(wait_on(self._report(attempt, outcome)))
        return returned

    async def enter(self) -> Attempt:
        """Return once the call may be made. Anything else raises."""
        if self._attempt is None:
            claim = self.clearance.call.as_claim(await self.clearance.until_cleared())
            self._attempt = Attempt(self.clearance.calls.client, claim, LEASE_SECONDS)
        return self._attempt

    async def leave(self, error: BaseException) -> None:
        clearance = self.clearance
        if self._attempt and self.has_started:
            if is_pause(error):
                clearance.calls.paused.add(clearance.call.name)
            await self._report(self._attempt, of_raised(error))
        elif self._attempt:
            code = error.code if isinstance(error, Refused) else "cancelled"
            await self._report(self._attempt, BusinessError(str(error) or "Its caller gave up.", code=code))
        elif isinstance(error, asyncio.CancelledError):
            with suppress(PlangateError, TimeoutError):
                await asyncio.wait_for(clearance.withdraw(), _WITHDRAW_SECONDS)
        else:
            clearance.cancel_request()

    async def release(self) -> None:
        """The call was cleared and not made. It keeps its approval, for whoever asks next."""
        if self._attempt:
            await self._report(self._attempt, Waiting("Its agent did not get to it.", code="not_made", retry_after=0))

    def _start(self, bind: Bind[T], attempt: Attempt) -> Callable[[], T]:
        try:
            function = bind(attempt.claim.args)
        except ValueError as error:
            raise Refused("bad_args", f"The function cannot take the arguments that were cleared: {error}.") from None
        self.has_started = True
        return function

    async def _report(self, attempt: Attempt, outcome: Outcome) -> None:
        """Nobody comes back to an id that the guard made up, so its call must not be left to be tried again."""
        is_last_try = (
            not self.clearance.is_named and isinstance(outcome, ToolError) and not isinstance(outcome, Escalate)
        )
        if is_last_try and isinstance(outcome, Waiting):
            outcome = BusinessError(str(outcome), code=outcome.code)
        if await attempt.finish(outcome) in ("waiting", "ready") and is_last_try:
            with suppress(PlangateError):
                await self.clearance.calls.client.withdraw(attempt.claim.plan_id, self.clearance.call_id)
