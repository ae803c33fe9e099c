"""The worker loop: claim a step, call its function, report."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from plangate_client._api import Api, ended_plan
from plangate_client._attempt import Attempt, failure_of, logger, result_of
from plangate_client._deadline import POLL_SECONDS
from plangate_client.errors import DelegationEnded, Unavailable
from plangate_client.models import Claim, Plan
from plangate_client.results import BusinessError, ToolError, ToolResult

Tools = Mapping[str, Callable[..., Any]]


class Worker:
    def __init__(self, client: Api, tools: Tools, concurrency: int, lease: float) -> None:
        if concurrency < 1:
            raise ValueError("`concurrency` must be at least 1.")
        self._client, self._tools, self._lease = client, tools, lease
        self._slots = asyncio.Semaphore(concurrency)
        # Not the loop's own threads, which a heartbeat needs to look up the server's name.
        self._threads = ThreadPoolExecutor(concurrency, "plangate-tool")
        self._running: set[asyncio.Task[None]] = set()

    async def work(self, plan_id: str | None) -> Plan:
        loops = [asyncio.create_task(self._claim_for_ever(plan_id))]
        if plan_id:
            loops.append(asyncio.create_task(self._client.wait(plan_id)))
        try:
            return await next(asyncio.as_completed(loops))
        except DelegationEnded as ended:
            return ended_plan(ended)
        finally:
            for loop in loops:
                loop.cancel()
            # Calls that have started are left to finish: stopping one would put it in doubt.
            await asyncio.gather(*loops, *self._running, return_exceptions=True)
            self._threads.shutdown(wait=False)

    async def _claim_for_ever(self, plan_id: str | None) -> Plan:
        while True:
            await self._slots.acquire()
            task = asyncio.create_task(self._run(await self._next_claim(plan_id)))
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    async def _next_claim(self, plan_id: str | None) -> Claim:
        tools = list(self._tools)
        while True:
            try:
                if claim := await self._client.claim(plan_id, tools=tools, wait=POLL_SECONDS, lease=self._lease):
                    return claim
            except Unavailable as error:
                logger.warning("%s. Trying again.", error)
                await asyncio.sleep(1)

    async def _run(self, claim: Claim) -> None:
        attempt = Attempt(self._client, claim, self._lease)
        result: ToolResult | ToolError
        try:
            with attempt.as_current():
                result = result_of(await _call(self._tools[str(claim.tool)], claim.args, self._threads))
        except BaseException as error:  # even SystemExit: the attempt must end in a known state
            result = failure_of(error)
        await attempt.finish(result)
        self._slots.release()


async def _call(function: Callable[..., Any], args: dict[str, Any], threads: Executor) -> Any:
    try:
        inspect.signature(function).bind(**args)
    except TypeError as error:
        raise BusinessError(f"The function does not take these arguments: {error}", code="bad_args") from None
    if inspect.iscoroutinefunction(function):
        return await function(**args)
    context = contextvars.copy_context()
    returned = await asyncio.wrap_future(threads.submit(context.run, lambda: function(**args)))
    return await returned if inspect.isawaitable(returned) else returned
