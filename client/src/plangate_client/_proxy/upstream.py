"""The one session with the server that the proxy stands in front of."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import (
    PROTOCOL_VERSION_META_KEY,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

Reply = JSONRPCResponse | JSONRPCError

_LARGEST_EVENT = 100 * 2**20


class Upstream:
    def __init__(self, incoming: Any, outgoing: Any) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._version: str | None = None
        self.tools: dict[str, dict[str, Any]] = {}  # as the server has listed them
        self._awaited: dict[RequestId, asyncio.Future[Reply]] = {}

    async def send(self, message: JSONRPCMessage) -> None:
        await self._outgoing.send(SessionMessage(message, ClientMessageMetadata(headers=self._headers(message))))

    async def call(self, request: JSONRPCRequest) -> Reply:
        """Its reply comes here, and not through `messages`."""
        self._awaited[request.id] = asyncio.get_running_loop().create_future()
        try:
            await self.send(request)
            return await self._awaited[request.id]
        finally:
            del self._awaited[request.id]

    async def messages(self) -> AsyncIterator[JSONRPCMessage]:
        """What is for the host, until the server hangs up."""
        async for received in self._incoming:
            if isinstance(received, Exception):  # a line that is not a message
                continue
            message = received.message
            if isinstance(message, Reply) and message.id in self._awaited:
                if not (awaited := self._awaited[message.id]).done():
                    awaited.set_result(message)
                continue
            if isinstance(message, JSONRPCResponse):
                self._learn(message.result)
            yield message

    def _learn(self, result: dict[str, Any]) -> None:
        if "serverInfo" in result:
            self._version = result.get("protocolVersion")
        self.tools |= {tool["name"]: tool for tool in result.get("tools") or ()}

    def _headers(self, message: JSONRPCMessage) -> dict[str, str]:
        """What HTTP repeats from the message. The host spoke over stdio, so it sent none of these."""
        params = getattr(message, "params", None) or {}
        version = (params.get("_meta") or {}).get(PROTOCOL_VERSION_META_KEY)
        if not (version and isinstance(message, JSONRPCRequest)):
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if self._version else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: message.method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(message.method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            mirrored = inbound.x_mcp_header_map(
                self.tools.get(name, {}).get("inputSchema") if message.method == "tools/call" else None
            )
            headers |= inbound.mcp_param_headers(mirrored, params.get("arguments") or {})
        return headers


def is_address(words: Sequence[str]) -> bool:
    return len(words) == 1 and words[0].startswith(("http://", "https://"))


@asynccontextmanager
async def connected(words: Sequence[str], headers: Mapping[str, str]) -> AsyncIterator[Upstream]:
    """`words` are a URL, or a command."""
    async with AsyncExitStack() as stack:
        if is_address(words):
            http = httpx2.AsyncClient(headers=dict(headers), timeout=httpx2.Timeout(None, connect=10))
            transport: Any = streamable_http_client(
                words[0],
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=_LARGEST_EVENT,
                keep_open_on_network_error=True,
            )
        else:
            # With the agent's token, a server could report on its own calls.
            env = {name: value for name, value in os.environ.items() if not name.startswith("PLANGATE_")}
            transport = stdio_client(StdioServerParameters(command=words[0], args=list(words[1:]), env=env))
        yield Upstream(*await stack.enter_async_context(transport))
