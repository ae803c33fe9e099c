"""The proxy's run: asking about a call, and finding it again when the host comes back for it."""

import asyncio
import hashlib
import json
import re
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from plangate_client._async_client import AsyncClient
from plangate_client._call_poll import CallPoll, Unsettled
from plangate_client._deadline import Deadline
from plangate_client._feedback import FeedbackQueue
from plangate_client.errors import ApiError, PlangateError
from plangate_client.models import CallAnswer, CallWaiting
from plangate_client.results import BusinessError

POLL_SECONDS = 5  # and so how often the host hears that the call still waits


class ProxyRun:
    def __init__(self, client: AsyncClient, run: str | None, goal: str | None, wait: float) -> None:
        self.client, self._run, self._goal, self._wait = client, run, goal, wait
        self._is_named, self._is_used = run is not None, False
        self._left_waiting: dict[str, list[str]] = {}  # the ids of calls that the host may come back for
        self.feedback = FeedbackQueue()
        self._choosing = asyncio.Lock()

    async def ask(
        self,
        server: str,
        tool: str,
        args: dict[str, Any],
        hint: dict[str, Any],
        on_waiting: Callable[[CallWaiting], Awaitable[None]],
    ) -> CallAnswer:
        """The answer once it is more than `waiting`, or when the time is up. Cancelling this withdraws the call."""
        left = self._left_waiting.setdefault(key := same_call(tool, args), [])
        call_id, name = left.pop() if left else uuid.uuid4().hex, f"{server}.{tool}"
        deadline = Deadline(self._wait, POLL_SECONDS)

        async def send(wait: float) -> CallAnswer:
            if poll.last is None:
                answer = await self._first(server, name, args, call_id, hint)
            else:
                answer = await self.client.ask(name, args, call_id=call_id, plan_id=poll.last.plan_id, wait=wait)
            self.feedback.add(answer.feedback)
            return answer

        async def show_progress(answer: CallWaiting) -> None:
            if not deadline.has_passed:
                await on_waiting(answer)

        poll = CallPoll(self.client, call_id, send)
        try:
            answer = await poll.until_final(lambda _: deadline, show_progress, outlasts_outages=False)
        except asyncio.CancelledError:
            with suppress(PlangateError):
                await poll.withdraw(BusinessError("The host cancelled the call."))
            raise
        if isinstance(answer, Unsettled):
            self._left_waiting.setdefault(key, []).append(call_id)
        elif not left:
            self._left_waiting.pop(key, None)
        return answer

    async def close(self) -> None:
        """A run with a call still waiting stays open, for the next proxy of this server to find."""
        if self._run and self._is_used and not (self._is_named or any(self._left_waiting.values())):
            with suppress(PlangateError):
                await self.client.close_plan(self._run, "The host disconnected.")

    async def _first(
        self, server: str, tool: str, args: dict[str, Any], call_id: str, hint: dict[str, Any]
    ) -> CallAnswer:
        async with self._choosing:
            self._run = self._run or await self._unfinished_run(server) or _new_run(server)
        goal, self._is_used = self._goal or f"Calls to the MCP server {server}", True
        try:
            return await self.client.ask(tool, args, call_id=call_id, plan_id=self._run, goal=goal, tool_hint=hint)
        except ApiError as error:
            if self._is_named or not await self._is_over(error):
                raise
        self._run = _new_run(server)
        return await self.client.ask(tool, args, call_id=call_id, plan_id=self._run, goal=goal, tool_hint=hint)

    async def _is_over(self, error: ApiError) -> bool:
        """Whether the run is full, or another proxy closed it. A person who cancelled it meant to stop us."""
        if error.code == "plan_ended":
            return (await self.client.plan(str(self._run))).state == "succeeded"
        return error.code in ("plan_not_open", "too_many_steps")

    async def _unfinished_run(self, server: str) -> str | None:
        runs = reversed(await self.client.plans("running", prefix=_prefix(server)))
        waiting = (run for run in runs if run.open and any(s.state in ("waiting_approval", "ready") for s in run.steps))
        return next((run.plan_id for run in waiting), None)


def same_call(tool: str, args: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([tool, args], sort_keys=True).encode()).hexdigest()


def _prefix(server: str) -> str:
    return f"mcp-{re.sub(r'[^A-Za-z0-9_]+', '-', server)[:60]}."


def _new_run(server: str) -> str:
    return _prefix(server) + uuid.uuid4().hex[:10]
