from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from plangate.cli.database import set_up

if TYPE_CHECKING:
    from accounts.models import User


@click.group()
def user() -> None:
    """Add users, and let them in."""


@user.command()
@click.argument("name")
@click.option(
    "--role", required=True, type=click.Choice(["agent", "viewer", "reviewer", "admin"], case_sensitive=False)
)
@click.option("--group", "groups", multiple=True, help="A group for the policy's rules. May be repeated.")
@click.option("--token", "as_token", is_flag=True, help="Print only a new API token. An agent always gets one.")
def add(name: str, role: str, groups: tuple[str, ...], as_token: bool) -> None:
    """Add a user, and print a one-time sign-in link."""
    set_up()
    from accounts.links import issue_link
    from accounts.tokens import issue_token
    from accounts.users import add_user

    added = add_user(None, name, role, groups)
    click.echo(issue_token(None, added) if as_token or added.is_agent else issue_link(None, added))


@user.command()
@click.argument("name")
@click.argument("group")
@click.option(
    "--until",
    required=True,
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M%z", "%Y-%m-%dT%H:%M:%S%z"]),
    metavar="TIME",
    help="Such as 2030-01-15 or 2030-01-15T18:00+08:00. It is in UTC unless it gives an offset.",
)
def join(name: str, group: str, until: datetime) -> None:
    """Put a person in a group until a time, or move that time."""
    set_up()
    from accounts.memberships import add_until

    until = until if until.tzinfo else until.replace(tzinfo=UTC)
    add_until(None, named(name), group, until)
    click.echo(f"{name} is in {group} until {until.astimezone(UTC):%Y-%m-%d %H:%M} UTC.")


@user.command()
@click.argument("name")
def link(name: str) -> None:
    """Print a new one-time sign-in link."""
    set_up()
    from accounts.links import issue_link

    click.echo(issue_link(None, named(name)))


@user.command()
@click.argument("name")
def token(name: str) -> None:
    """Print a new API token."""
    set_up()
    from accounts.tokens import issue_token

    click.echo(issue_token(None, named(name)))


def named(name: str) -> "User":
    from accounts.models import User

    if found := User.objects.filter(name=name).first():
        return found
    raise click.ClickException(f"There is no user '{name}'. Add one with `plangate user add`.")
