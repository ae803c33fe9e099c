"""An MCP server, on stdio or, given a port, on streamable HTTP."""

import os
import sys

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("bank", log_level="ERROR")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def transfer(amount: float, context: Context, memo: str = "1e3") -> dict[str, object]:
    """Move money."""
    request = context.request_context
    credential = request.request.headers["Authorization"] if request.request else os.environ["BANK_KEY"]
    return {
        "amount": amount,
        "authorised": credential == "s3cret-key",
        "sees_the_rest": "PLANGATE_HOME" in os.environ,
        "key": request.meta["plangate/idempotency_key"],
    }


@server.tool()
def complain() -> str:
    raise ToolError(f"The key {os.environ['BANK_KEY']} is not welcome")


@server.tool()
def crash() -> str:
    os._exit(1)


if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
