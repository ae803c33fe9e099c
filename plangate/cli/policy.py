from typing import BinaryIO

import click
import yaml
from yamlcore import CoreDumper

from plangate.cli.database import set_up
from plangate.cli.documents import contents, print_problems
from plans.core.policy import load_policy
from plans.core.problems import InvalidDocument, suggestion
from plans.core.reading import with_lines


@click.group()
def policy() -> None:
    """Apply, show or draft the policy."""


@policy.command()
@click.argument("file", type=click.File("rb"))
def apply(file: BinaryIO) -> None:
    """Put a policy in force. It reaches every call that has not been claimed."""
    set_up()
    from approvals.policy_warnings import policy_warnings
    from plans.policies import apply_policy

    try:
        applied = apply_policy(*contents(file))
    except InvalidDocument as error:
        print_problems(file, error.problems, err=True)
        raise click.ClickException("The policy was refused, and the one in force stays.") from None
    print_problems(file, with_lines(policy_warnings(applied.policy), applied.text.encode()), err=True)
    click.echo(
        f"Policy v{applied.number} is in force. Tools: {len(applied.policy.tools)}. Rules: {len(applied.policy.rules)}."
    )


@policy.command()
def show() -> None:
    """Print the policy in force, as it was written."""
    set_up()
    from plans.policies import in_force

    click.echo(in_force().text.rstrip("\r\n"))


@policy.command()
@click.option("--agent", default="assistant", help="The user whose token the hooks hold. Default: assistant.")
def starter(agent: str) -> None:
    """Print a policy to start from, for Claude Code and Codex. Nothing is applied."""
    from plangate.examples.assistant import policy_for

    click.echo(policy_for(agent), nl=False)


@policy.command()
@click.argument("server")
@click.option("--policy", "file", type=click.File("rb"), help="Find the server in this policy, not the one in force.")
def draft(server: str, file: BinaryIO | None) -> None:
    """Print a policy entry for each tool of a SERVER in mcp_servers. Nothing is applied."""
    set_up()
    from plans.policies import in_force
    from plans.worker.tools import mcp
    from plans.worker.tools.outcomes import Unavailable

    try:
        servers = (load_policy(*contents(file)) if file else in_force().policy).mcp_servers
        if server not in servers:
            raise click.ClickException(f"'{server}' is not among the mcp_servers.{suggestion(server, servers)}")
        tools = mcp.draft_entries(server, servers[server])
    except InvalidDocument as error:
        assert file
        print_problems(file, error.problems, err=True)
        raise SystemExit(1) from None
    except Unavailable as error:
        raise click.ClickException(str(error)) from None
    click.echo("# Each tool is `high` until you lower it, whatever its server says about it.")
    click.echo(yaml.dump({"tools": tools}, Dumper=CoreDumper, sort_keys=False, allow_unicode=True), nl=False)
