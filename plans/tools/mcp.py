"""`run.mcp`: call a tool of an MCP server. The SDK is an extra, so it is imported only when it is needed."""

import asyncio
import json
import logging
import re
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ledger.canonical import digest
from ledger.english import english
from plans.core.base import json_schema, parsing, sandbox
from plans.core.base.problems import InvalidDocument, suggestion
from plans.core.plan.results import FailureKind, Result
from plans.core.policy.endpoints import McpServer, McpTool
from plans.queries.session_writes import SESSION_LOST
from plans.tools import sessions
from plans.tools.outcomes import GRACE_SECONDS, CallContext, Unavailable, failed, from_environment, hidden

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

START_SECONDS = 60
KEY_FIELD = "plangate/idempotency_key"

logger = logging.getLogger(__name__)


def call(target: McpTool, args: dict[str, Any], context: CallContext, has_effects: bool) -> Result:
    _load_sdk()
    return sessions.run(_Call(target, args, context, has_effects).make())


def draft_entries(name: str, server: McpServer) -> dict[str, dict[str, Any]]:
    """A policy entry for each of the server's tools. The risk is only its hint, for the operator to check."""
    _load_sdk()

    async def listed() -> dict[str, "Tool"]:
        async with _connected(_filled(server, set())) as client:
            return await _tools(client)

    try:
        tools = asyncio.run(asyncio.wait_for(listed(), START_SECONDS))
    except Unavailable:
        raise
    except Exception as error:
        raise Unavailable(
            english("The MCP server '{name}' did not list its tools ({cause}).").format(
                name=name, cause=_name_of(error)
            )
        ) from None
    return {
        f"{name}.{tool.name}": {
            "risk": "read" if tool.annotations and tool.annotations.read_only_hint else "high",
            **({"description": _first_sentence(tool.description)} if tool.description else {}),
            "args_schema": tool.input_schema,
            "run": {"mcp": {"server": name, "tool": tool.name}},
        }
        for tool in tools.values()
    }


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=\.)\s|\n", text.strip(), maxsplit=1)[0][:200]


class _Call:
    def __init__(self, target: McpTool, args: dict[str, Any], context: CallContext, has_effects: bool) -> None:
        self.target, self.args, self.context, self.has_effects = target, args, context, has_effects
        self.secrets: set[str] = set()
        self.server = _filled(target.definition, self.secrets)

    async def make(self) -> Result:
        key = sessions.Key(self.context.plan_pk, self.target.server, digest(self.server.as_json()))
        # Past the step's timeout the attempt is fenced, so a call that has not left by then must not leave at all.
        leave_by = asyncio.get_running_loop().time() + self.context.timeout
        while True:
            async with sessions.using(key, partial(_connected, self.server)) as session:
                is_reused = session.has_opened
                try:
                    async with asyncio.timeout_at(leave_by):
                        client = await asyncio.wait_for(session.client(), START_SECONDS)
                        refusal = await self._refusal(client)
                except Exception as error:
                    session.retire()
                    if is_reused and not isinstance(error, TimeoutError):
                        logger.warning("Plan %s lost its session with the MCP server %s", key.plan_pk, key.server)
                        continue
                    message = english("The MCP server '{server}' could not be started or reached ({cause}).").format(
                        server=key.server, cause=_name_of(error)
                    )
                    return failed("retryable", "tool_unavailable", message)
                return refusal or self._lost(session) or await self._send(client, session)

    def _lost(self, session: sessions.Session) -> Result | None:
        if session.can_hold_state and not self.context.earlier_writes <= session.writes:
            message = english("The session with the MCP server '{server}' lacks this plan's earlier writes.").format(
                server=self.target.server
            )
            return failed("waiting", SESSION_LOST, message)
        return None

    async def _refusal(self, client: "Client") -> Result | None:
        """Listing the tools also finds a dead session before the call leaves, when that puts nothing in doubt."""
        name, tools = self.target.tool, await _tools(client)
        if name not in tools:
            message = english("The MCP server '{server}' lists no tool '{name}'.").format(
                server=self.target.server, name=name
            ) + suggestion(name, tools)
            return failed("business", "tool_unavailable", message)
        with suppress(ValueError, sandbox.LimitExceeded):  # a schema that cannot be used is left to its server
            if misfits := await asyncio.to_thread(
                sandbox.run, json_schema.violations, tools[name].input_schema, self.args
            ):
                message = english("The tool's own schema refuses the arguments: {names}").format(
                    names="; ".join(map(str, misfits))
                )
                return failed("business", "bad_args", message)
        return None

    async def _send(self, client: "Client", session: sessions.Session) -> Result:
        if self.has_effects:
            session.writes.add(self.context.attempt_pk)
        meta: Any = {KEY_FIELD: self.context.key}
        try:
            async with asyncio.timeout(self.context.timeout + GRACE_SECONDS):
                return self._result(await client.call_tool(self.target.tool, self.args, meta=meta))
        except Exception as error:
            return self._no_result(_first(error))

    def _result(self, answer: "CallToolResult") -> Result:
        texts = [part.text for part in answer.content if part.type == "text"]
        if answer.is_error:
            # MCP marks a refusal and a crash halfway through alike, so only the policy can say that nothing happened.
            kind: FailureKind = self.target.errors or ("unknown" if self.has_effects else "business")
            return failed(
                kind, "tool_error", hidden("\n".join(texts), self.secrets) or english("The tool reported an error.")
            )
        output: Any = answer.structured_content
        if output is None and len(texts) == len(answer.content):
            output = "\n".join(texts)
        elif output is None:
            output = [part.model_dump(mode="json", by_alias=True, exclude_none=True) for part in answer.content]
        try:
            return Result(status="succeeded", output=parsing.read_output(json.dumps(output).encode()))
        except InvalidDocument as error:
            return failed(
                "unknown",
                "bad_output",
                (english("The tool ran, but what it returned cannot be stored.") + " " + str(error)),
            )

    def _no_result(self, error: BaseException) -> Result:
        from mcp import MCPError
        from mcp.shared.exceptions import SessionNotFoundError
        from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND

        if isinstance(error, SessionNotFoundError):
            return failed(
                "retryable", "tool_unavailable", english("The server had ended the session, and refused the call.")
            )
        if isinstance(error, MCPError):
            said = hidden(error.message, self.secrets)
            if error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                return failed("business", "bad_args", english("The server refused the call: {said}").format(said=said))
            # Over HTTP, the SDK reports a gateway's 502 in the same way as the server's own error.
            if type(error) is MCPError and self.server.command:
                return failed("unknown" if self.has_effects else "business", "tool_error", said)
        return failed(
            "unknown",
            "no_answer",
            english("The call was sent, and no result came ({cause}).").format(cause=_name_of(error)),
        )


async def _tools(client: "Client") -> dict[str, "Tool"]:
    tools: dict[str, Tool] = {}
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return tools


def _filled(server: McpServer, secrets: set[str]) -> McpServer:
    fill = partial(from_environment, used=secrets)
    return server.model_copy(
        update={
            "url": server.url and fill(server.url),
            "command": server.command and fill(server.command),
            "args": [fill(word) for word in server.args],
            "env": {name: fill(value) for name, value in server.env.items()},
            "headers": {name: fill(value) for name, value in server.headers.items()},
        }
    )


@asynccontextmanager
async def _connected(server: McpServer, session: sessions.Session | None = None) -> AsyncIterator["Client"]:
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    async def note_session(response: httpx2.Response) -> None:
        if session and "Mcp-Session-Id" in response.headers:
            session.can_hold_state = True

    async with AsyncExitStack() as stack:
        if server.url:
            if session:  # an HTTP server that names no session has none to lose
                session.can_hold_state = False
            timeout, hooks = httpx2.Timeout(None, connect=10), {"response": [note_session]}
            http = httpx2.AsyncClient(headers=server.headers, timeout=timeout, event_hooks=hooks)
            transport = streamable_http_client(
                server.url,
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=parsing.MAX_BYTES,
                keep_open_on_network_error=True,  # or one call's broken connection would end the plan's others
            )
        else:
            program = StdioServerParameters(
                command=str(server.command), args=server.args, env=server.env, cwd=server.cwd
            )
            transport = stdio_client(program, sys.__stderr__ or sys.stderr)
        yield await stack.enter_async_context(Client(transport, validate_tool_results=False, cache=None))


def _name_of(error: BaseException) -> str:
    """Errors are named and never quoted, because their text can hold an address or a header."""
    return type(_first(error)).__name__


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


@cache
def _load_sdk() -> None:
    try:
        from mcp.types import jsonrpc_message_adapter as parser
    except ImportError:
        raise Unavailable(
            english("MCP needs Plangate's `mcp` extra. In its clone, run: pip install '.[mcp]'")
        ) from None

    # The SDK drops an answer that holds half a character, and has no hook before the parser that its transports share.
    def lenient(data: str | bytes, parse: Any = parser.validate_json, **options: Any) -> Any:
        return parse(parsing.mended(data.encode(errors="replace") if isinstance(data, str) else data), **options)

    parser.validate_json = lenient  # type: ignore[method-assign,assignment]
