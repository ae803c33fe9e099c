"""`plangate-agent`."""

import io
import sys
from typing import Any

import click

from plangate_client._cli import connect, execute, extras, plans, proxy
from plangate_client._cli.output import exit_status, show_error
from plangate_client.errors import PlangateError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PlangateError as error:
            show_error(error)
            raise SystemExit(exit_status(error)) from None


@click.group("plangate-agent", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="plangate-client")
def main() -> None:
    """Act as an agent of the Plangate at PLANGATE_URL, with the token in PLANGATE_TOKEN.

    \b
    Exit status: 0 done, 1 refused, 2 bad usage, 3 the plan failed or was cancelled,
    4 it needs a replan, 5 timed out, 6 no server or no valid token.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows cannot carry every character


for command in (
    plans.validate,
    plans.submit,
    plans.status,
    plans.follow,
    plans.trigger,
    plans.replan,
    plans.cancel,
    execute.execute,
    extras.mcp,
    extras.plan,
    proxy.proxy,
    connect.connect,
    connect.hook,
):
    main.add_command(command)
