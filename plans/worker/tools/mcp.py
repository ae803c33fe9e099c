"""`run.mcp`: call a tool of an MCP server. The SDK is an extra, so it is imported only when it is needed."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from plans.core import reading
from plans.core.endpoints import McpServer, McpTool
from plans.core.problems import InvalidDocument
from plans.core.results import Result
from plans.worker.tools.http import GRACE_SECONDS
from plans.worker.tools.outcomes import Unavailable, failed, from_environment

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

START_SECONDS = 60
KEY_FIELD = "plangate/idempotency_key"


def call(target: McpTool, args: dict[str, Any], key: str, timeout: float) -> Result:
    _require_sdk()
    return asyncio.run(_call(target, args, key, timeout))


def draft_entries(name: str, server: McpServer) -> dict[str, dict[str, Any]]:
    """A policy entry for each of the server's tools. Its hints about them are ignored: risk is the operator's word."""
    _require_sdk()
    try:
        return asyncio.run(asyncio.wait_for(_draft_entries(name, server), START_SECONDS))
    except Unavailable:
        raise
    except Exception as error:
        raise Unavailable(f"The MCP server '{name}' did not list its tools ({_name_of(error)}).") from None


async def _draft_entries(name: str, server: McpServer) -> dict[str, dict[str, Any]]:
    entries, cursor = {}, None
    async with _connected(server, set()) as client:
        while True:
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                entries[f"{name}.{tool.name}"] = {
                    "risk": "high",
                    **({"description": tool.description} if tool.description else {}),
                    "args_schema": tool.input_schema,
                    "run": {"mcp": {"server": name, "tool": tool.name}},
                }
            if not (cursor := page.next_cursor):
                return entries


async def _call(target: McpTool, args: dict[str, Any], key: str, timeout: float) -> Result:
    secrets: set[str] = set()
    meta: Any = {KEY_FIELD: key}
    sent, result = False, None
    try:
        # Past the step's timeout the attempt is fenced, so a call that has not left by then must not leave at all.
        async with asyncio.timeout(min(timeout, START_SECONDS)) as limit:
            async with _connected(target.definition, secrets) as client:
                limit.reschedule(asyncio.get_running_loop().time() + timeout + GRACE_SECONDS)
                sent = True
                result = _result(await client.call_tool(target.tool, args, meta=meta), secrets)
    except Unavailable:
        raise
    except Exception as error:
        if not sent:
            message = f"The MCP server '{target.server}' could not be started or reached ({_name_of(error)})."
            return failed("retryable", "tool_unavailable", message)
        # An error in hanging up does not undo an answer.
        return result or _no_result(_first(error), secrets)
    return result


@asynccontextmanager
async def _connected(server: McpServer, secrets: set[str]) -> AsyncIterator["Client"]:
    """A new process or connection each time: on a reused one, a hang-up would not tell whether the call had arrived."""
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    def filled(settings: dict[str, str]) -> dict[str, str]:
        return {name: from_environment(value, secrets) for name, value in settings.items()}

    async with AsyncExitStack() as stack:
        if server.url:
            url = from_environment(server.url, secrets)
            http = httpx2.AsyncClient(headers=filled(server.headers), timeout=httpx2.Timeout(None, connect=10))
            transport = streamable_http_client(url, http_client=await stack.enter_async_context(http))
        else:
            command, *args = (from_environment(word, secrets) for word in (str(server.command), *server.args))
            program = StdioServerParameters(command=command, args=args, env=filled(server.env), cwd=server.cwd)
            transport = stdio_client(program, sys.__stderr__ or sys.stderr)
        yield await stack.enter_async_context(Client(transport, validate_tool_results=False))


def _result(answer: "CallToolResult", secrets: set[str]) -> Result:
    texts = [part.text for part in answer.content if part.type == "text"]
    if answer.is_error:
        # MCP marks a refusal and a crash halfway through alike, so this does not say that nothing happened.
        return failed("unknown", "tool_error", _hidden("\n".join(texts), secrets) or "The tool reported an error.")
    output: Any = answer.structured_content
    if output is None and len(texts) == len(answer.content):
        output = "\n".join(texts)
    elif output is None:
        output = [part.model_dump(mode="json", by_alias=True, exclude_none=True) for part in answer.content]
    try:
        return Result(status="succeeded", output=reading.read(json.dumps(output).encode(), "json"))
    except InvalidDocument as error:
        return failed("unknown", "bad_output", f"The tool ran, but what it returned cannot be stored. {error}")


def _no_result(error: BaseException, secrets: set[str]) -> Result:
    from mcp import MCPError
    from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND

    if isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
        return failed("business", "bad_args", f"The server refused the call: {_hidden(error.message, secrets)}")
    return failed("unknown", "no_answer", f"The call was sent, and no result came ({_name_of(error)}).")


def _hidden(text: str, secrets: set[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    return text


def _name_of(error: BaseException) -> str:
    """Errors are named and never quoted, because their text can hold an address or a header."""
    return type(_first(error)).__name__


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _require_sdk() -> None:
    if find_spec("mcp") is None:
        raise Unavailable("MCP needs Plangate's `mcp` extra. In its clone, run: pip install '.[mcp]'")
