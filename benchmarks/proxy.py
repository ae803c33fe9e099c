"""What the MCP proxy adds to a call that needs no person. Run `python -m benchmarks.proxy`."""

import asyncio
import sys
import time
from statistics import median

from mcp import Client, StdioServerParameters

from benchmarks.report import report
from benchmarks.servers import serving
from tests.client.parts import AGENT, environment
from tests.support.server import ROOT

TILL = [sys.executable, str(ROOT / "tests/client/till.py")]


async def call_ms(client):
    start = time.perf_counter()
    assert not (await client.call_tool("count")).is_error
    return 1000 * (time.perf_counter() - start)


async def measure(server):
    """The two take turns, call by call, so that both meet the same noise."""
    direct, proxied = (
        Client(StdioServerParameters(command=words[0], args=words[1:], env=environment(server)))
        for words in (TILL, [str(AGENT), "proxy", "--name", "till", "--", *TILL])
    )
    async with direct, proxied:
        pairs = [(await call_ms(direct), await call_ms(proxied)) for _ in range(220)][20:]
    direct_ms, proxied_ms = map(median, zip(*pairs, strict=True))
    report("a call straight to the server", direct_ms, "ms")
    report("what the proxy adds", proxied_ms - direct_ms, "ms", target=30)


if __name__ == "__main__":
    with serving() as server:
        server.apply_policy(tools={"till.*": {"risk": "read"}})
        asyncio.run(measure(server))
