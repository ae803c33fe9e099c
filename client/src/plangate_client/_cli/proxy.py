import asyncio
import hashlib
import shlex
import shutil

import click

from plangate_client._async_client import AsyncClient
from plangate_client._cli.extras import require


def _headers(context: click.Context, parameter: click.Parameter, lines: tuple[str, ...]) -> dict[str, str]:
    if any(":" not in line for line in lines):
        raise click.BadParameter("Write each as NAME:VALUE.")
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("server", nargs=-1, required=True)
@click.option(
    "--name", help="What the tools' names begin with in the policy. Default: `unnamed-` and a hash of SERVER."
)
@click.option(
    "--wait", type=click.FloatRange(0), default=50, help="Seconds that a call waits for a person. Default: 50."
)
@click.option("--run", help="The id of the run. Default: one for each session.")
@click.option("--goal", help="The run's goal.")
@click.option("--header", "headers", multiple=True, callback=_headers, metavar="NAME:VALUE", help="For a URL.")
def proxy(
    server: tuple[str, ...], name: str | None, wait: float, run: str | None, goal: str | None, headers: dict[str, str]
) -> None:
    """Stand between an MCP host and SERVER, a URL or a command after --, and gate each tool call."""
    require("mcp", extra="mcp")
    from plangate_client._proxy import relay, upstream
    from plangate_client._proxy.run import ProxyRun

    if not (upstream.is_address(server) or shutil.which(server[0])):
        raise click.BadParameter(f"'{server[0]}' is neither a URL nor a program that can be run.", param_hint="SERVER")
    # Never the name that the server gives itself, with which it could choose its entry in the policy.
    name = name or f"unnamed-{hashlib.sha256(shlex.join(server).encode()).hexdigest()[:12]}"
    asyncio.run(relay.serve(ProxyRun(AsyncClient(), run, goal, wait), name, server, headers))
