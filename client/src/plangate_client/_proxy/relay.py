"""Passing messages between the host and the server, with each tool call held until Plangate clears it."""

import asyncio
import os
import sys
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from anyio import BrokenResourceError, ClosedResourceError
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCMessage, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse, RequestId

from plangate_client import _trace
from plangate_client._feedback import with_feedback
from plangate_client._hints import hint_of
from plangate_client._proxy import results
from plangate_client._proxy.run import ProxyRun, same_call
from plangate_client._proxy.upstream import Reply, Upstream, connected
from plangate_client.errors import ApiError, PlangateError
from plangate_client.models import CallCleared, CallWaiting
from plangate_client.results import ToolError, ToolResult, UnknownOutcome

REPORT_SECONDS = 2  # for which the host's result waits for Plangate to take the report


class _Sent(NamedTuple):
    cleared: CallCleared
    asked: dict[str, Any]
    approved: dict[str, Any]


async def serve(run: ProxyRun, name: str, words: Sequence[str], headers: Mapping[str, str]) -> None:
    """Until the host or the server hangs up."""
    async with run.client, connected(words, headers) as upstream, stdio_server() as (from_host, to_host):
        if not await Relay(run, name, upstream, to_host).run(from_host):
            print("The MCP server hung up.", file=sys.stderr, flush=True)
            os._exit(1)  # leaving the SDK's transport would wait for the host's next line
        await to_host.aclose()


class Relay:
    def __init__(self, run: ProxyRun, name: str, upstream: Upstream, to_host: Any) -> None:
        self._run, self._name, self._upstream, self._to_host = run, name, upstream, to_host
        self._calls: dict[RequestId, asyncio.Task[None]] = {}
        self._reports: set[asyncio.Task[None]] = set()
        self._interrupted: dict[str, CallCleared] = {}  # calls whose server has asked the host for more input
        self._tasks: dict[str, _Sent] = {}  # calls that the server is still working on, by their task's id

    async def run(self, from_host: Any) -> bool:
        """Returns whether it was the host that hung up."""
        directions = [asyncio.create_task(self._inward(from_host)), asyncio.create_task(self._outward())]
        ended, _ = await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        for task in (tasks := [*directions, *self._calls.values()]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for sent in self._tasks.values():
            self._report(sent.cleared, UnknownOutcome("The call became a task, and the session ended before it did."))
        await asyncio.gather(*self._reports)
        await self._run.close()
        return directions[0] in ended and directions[0].exception() is None

    async def _inward(self, from_host: Any) -> None:
        async for received in from_host:
            message = None if isinstance(received, Exception) else received.message
            match message:
                case JSONRPCRequest(method="tools/call"):
                    self._begin(message.id, self._gate(message))
                case JSONRPCRequest(method="tasks/get" | "tasks/result" | "tasks/cancel", params={"taskId": str(id)}):
                    self._begin(message.id, self._follow(message, id))
                case None | JSONRPCNotification(method="tools/call"):  # a lax server would make that call
                    pass
                case JSONRPCNotification(method="notifications/cancelled", params={"requestId": id}) if (
                    id in self._calls
                ):
                    self._calls[id].cancel()
                    await self._upstream.send(message)
                case _:
                    await self._upstream.send(message)

    def _begin(self, id: RequestId, work: Coroutine[Any, Any, None]) -> None:
        self._calls[id] = asyncio.create_task(work)
        self._calls[id].add_done_callback(lambda _: self._calls.pop(id, None))

    async def _follow(self, request: JSONRPCRequest, task_id: str) -> None:
        """Pass on a question about a task, and report the call if the answer says how it ended."""
        reply = await self._upstream.call(request)
        if (outcome := results.outcome_of_task(request.method, reply)) and (sent := self._tasks.pop(task_id, None)):
            await asyncio.wait([self._report(sent.cleared, outcome)], timeout=REPORT_SECONDS)
            if isinstance(reply, JSONRPCResponse) and request.method == "tasks/result":
                reply.result = self._with_feedback(results.with_edit_told(reply.result, sent.asked, sent.approved))
            elif isinstance(reply, JSONRPCResponse) and isinstance(result := reply.result.get("result"), dict):
                reply.result["result"] = self._with_feedback(results.with_edit_told(result, sent.asked, sent.approved))
        await self._tell(reply)

    async def _outward(self) -> None:
        async for message in self._upstream.messages():
            await self._tell(message)

    async def _gate(self, request: JSONRPCRequest) -> None:
        try:
            reply = await self._answer(request)
        except PlangateError as error:
            reply = results.error(f"The call was not made, because Plangate could not clear it. {error}")
        if isinstance(reply, dict):
            reply = JSONRPCResponse(jsonrpc="2.0", id=request.id, result=self._with_feedback(reply))
        await self._tell(reply)

    def _with_feedback(self, result: dict[str, Any]) -> dict[str, Any]:
        """Only for a tool's result, since a model reads no other reply."""
        return results.with_note(result, with_feedback("", self._run.feedback.take()))

    async def _answer(self, request: JSONRPCRequest) -> Reply | dict[str, Any]:
        params = request.params or {}
        tool, args = params.get("name"), params.get("arguments") or {}
        if not (isinstance(tool, str) and isinstance(args, dict)):
            return results.error("A call needs a `name`, and `arguments` that are an object.")
        beats, meta = count(1), params.get("_meta") or {}
        token = meta.get("progressToken")
        _trace.received.set(meta.get("traceparent"))  # each call has a task of its own

        async def on_waiting(answer: CallWaiting) -> None:
            # Next to nothing, because progress must grow and the server's own will start low.
            progress = {"progressToken": token, "progress": next(beats) / 10**6}
            progress["message"] = f"{answer.why} {answer.gate.url if answer.gate else answer.url}"
            if token is not None:
                await self._tell(JSONRPCNotification(jsonrpc="2.0", method="notifications/progress", params=progress))

        key, goes_on = same_call(tool, args), "requestState" in params or "inputResponses" in params
        resumed = self._interrupted.pop(key, None) if goes_on else None
        listed = self._upstream.tools.get(tool, {})
        hint = hint_of(listed.get("description"), listed.get("inputSchema"), listed.get("annotations"))
        answer = resumed or await self._run.ask(self._name, tool, args, hint, on_waiting)
        if not isinstance(answer, CallCleared):
            return results.in_place_of_the_call(answer)
        approved = {name: answer.args[name] for name in (*args, *answer.args) if name in answer.args}
        try:
            reply = await self._upstream.call(request.model_copy(update={"params": {**params, "arguments": approved}}))
        except BaseException:
            self._report(answer, UnknownOutcome("The call was sent, and was cut off before any result came."))
            raise
        if isinstance(reply, JSONRPCResponse) and reply.result.get("resultType") == "input_required":
            self._interrupted[key] = answer
            return reply
        if task_id := results.task_id_of(reply):
            self._tasks[task_id] = _Sent(answer, args, approved)
            return reply
        await asyncio.wait([self._report(answer, results.outcome_of(reply))], timeout=REPORT_SECONDS)
        return results.with_edit_told(reply.result, args, approved) if isinstance(reply, JSONRPCResponse) else reply

    def _report(self, cleared: CallCleared, outcome: ToolResult | ToolError) -> "asyncio.Task[None]":
        async def report() -> None:
            try:
                try:
                    await self._run.client.report(cleared.attempt_id, outcome)
                except ApiError as error:
                    if error.status not in (413, 422) or isinstance(outcome, ToolError):
                        raise
                    await self._run.client.report(cleared.attempt_id, ToolResult(f"It cannot be stored. {error}"))
            except PlangateError as error:
                print(f"Plangate did not take the result of {cleared.step_id}: {error}", file=sys.stderr)

        self._reports.add(task := asyncio.create_task(report()))
        task.add_done_callback(self._reports.discard)
        return task

    async def _tell(self, message: JSONRPCMessage) -> None:
        with suppress(BrokenResourceError, ClosedResourceError):
            await self._to_host.send(SessionMessage(message))
