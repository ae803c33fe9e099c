"""Asking about one call, again and again, until the answer is final. The guard and the MCP proxy both do it so."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from plangate_client._api import Api
from plangate_client._attempt import logger
from plangate_client._deadline import Deadline
from plangate_client.errors import PlangateError, Unavailable
from plangate_client.models import CallAnswer, CallCleared, CallRunning, CallWaiting
from plangate_client.results import ToolError

Unsettled = CallWaiting | CallRunning

_RUNNING_PAUSE_SECONDS = 0.25  # the server does not hold a request while another process has the call
_OUTAGE_PAUSE_SECONDS = 1


class CallPoll:
    """`send` makes one request about `call_id`, which the server may hold for the seconds that it is given."""

    def __init__(self, client: Api, call_id: str, send: Callable[[float], Coroutine[Any, Any, CallAnswer]]) -> None:
        self._client, self._call_id, self._send = client, call_id, send
        self._request: asyncio.Task[CallAnswer] | None = None
        self.last: CallAnswer | None = None

    async def until_final(
        self,
        deadline_for: Callable[[Unsettled], Deadline],
        on_waiting: Callable[[CallWaiting], Awaitable[None]],
        *,
        outlasts_outages: bool,
    ) -> CallAnswer:
        """The final answer, or else the last one when its deadline passed."""
        answer = await self._ask(0)  # with no wait, so that the gate's address is known at once
        while isinstance(answer, Unsettled):
            if isinstance(answer, CallWaiting):
                await on_waiting(answer)
            if (deadline := deadline_for(answer)).has_passed:
                break
            if isinstance(answer, CallRunning):
                await asyncio.sleep(_RUNNING_PAUSE_SECONDS)
            try:
                answer = await self._ask(deadline.next_poll())
            except Unavailable as error:
                if not (outlasts_outages and isinstance(answer, CallWaiting)):
                    raise
                logger.warning("%s. Still waiting.", error)
                await asyncio.sleep(min(deadline.next_poll(), _OUTAGE_PAUSE_SECONDS))
        return answer

    async def withdraw(self, report: ToolError) -> None:
        """Take the call back. The open request may be about to clear it, and then `report` ends that attempt."""
        if self._request is None:
            return
        with suppress(PlangateError):
            await self._client.withdraw((self.last or await self._request).plan_id, self._call_id)
        if isinstance(answer := await self._request, CallCleared):
            await self._client.report(answer.attempt_id, report)

    def cancel_request(self) -> None:
        if self._request:
            self._request.cancel()

    async def _ask(self, wait: float) -> CallAnswer:
        self._request = asyncio.create_task(self._send(wait))
        # Shielded, or a call could be added, or cleared, with nobody to hear of it.
        self.last = await asyncio.shield(self._request)
        return self.last
