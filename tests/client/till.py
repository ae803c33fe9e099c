"""An MCP server with a state, a resource and a prompt. It is on stdio or, given a port, on streamable HTTP."""

import asyncio
import os
import sys

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("till", log_level="ERROR")
paid = []


@server.tool()
def pay(amount: int) -> dict[str, object]:
    paid.append(amount)
    return {"paid": paid}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def count() -> dict[str, object]:
    return {"paid": paid, "has_token": "PLANGATE_TOKEN" in os.environ}


@server.tool()
def jam() -> str:
    raise ToolError("The drawer is stuck")


@server.tool()
async def linger() -> str:
    await asyncio.sleep(600)
    return "At last"


@server.tool()
def crash() -> str:
    os._exit(1)


@server.resource("till://hours")
def hours() -> str:
    return "Nine to five"


@server.prompt()
def greet() -> str:
    return "Good morning"


if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
