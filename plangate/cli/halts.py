from typing import TYPE_CHECKING

import click

from plangate.cli.database import set_up
from plangate.cli.users import named

if TYPE_CHECKING:
    from accounts.models import User

_everyone = click.option("--all", "everyone", is_flag=True, help="Every agent, in place of AGENT.")


@click.group()
def halt() -> None:
    """Let no call start, for one agent or for all."""


@halt.command("set")
@click.argument("agent", required=False)
@_everyone
@click.option("--reason", default="", help="Shown to people, and to the agent.")
def set_halt(agent: str | None, everyone: bool, reason: str) -> None:
    """Halt AGENT. Only an admin or this command can lift it."""
    whom = _whom(agent, everyone)
    from plans.runtime.actions import halt_agent

    if len(reason) > halt_agent.LONGEST_REASON:
        raise click.UsageError(f"A reason is at most {halt_agent.LONGEST_REASON} characters.")
    halt_agent.halt(None, whom, reason)
    click.echo(f"{agent or 'Every agent'} is halted. Calls that are running finish, and no other starts.")


@halt.command()
@click.argument("agent", required=False)
@_everyone
def lift(agent: str | None, everyone: bool) -> None:
    """Lift the halt on AGENT."""
    whom = _whom(agent, everyone)
    from plans.errors import Conflict
    from plans.queries.halts import active_halts, halts_of
    from plans.runtime.actions import halt_agent

    try:
        halt_agent.lift(None, whom)
    except Conflict as error:
        raise click.ClickException(error.message) from None
    others = halts_of(whom) if whom else active_halts(None)
    click.echo("The halt is lifted." + (" Another still stands: see `plangate halt list`." if others.exists() else ""))


@halt.command("list")
def list_halts() -> None:
    """Print the halts that stand."""
    set_up()
    from plans.queries.halts import active_halts

    lines = [
        f"{each.agent or 'Every agent'}, by {each.by or 'the operator'}, since {each.created_at:%Y-%m-%d %H:%M %Z}"
        + (f", only in the plans that {each.lead} starts" if each.lead else "")
        + (f": {each.reason!r}" if each.reason else "")
        for each in active_halts(None)
    ]
    click.echo("\n".join(lines) or "No halt stands.")


def _whom(agent: str | None, everyone: bool) -> "User | None":
    if (agent is not None) == everyone:
        raise click.UsageError("Give an AGENT, or else --all.")
    set_up()
    return None if agent is None else named(agent)
