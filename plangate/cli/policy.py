from typing import BinaryIO

import click

from plangate.cli.database import set_up
from plangate.cli.documents import contents, print_problems
from plans.core.problems import InvalidDocument


@click.group()
def policy() -> None:
    """Apply or show the policy."""


@policy.command()
@click.argument("file", type=click.File("rb"))
def apply(file: BinaryIO) -> None:
    """Put a policy in force. It reaches every call that has not been claimed."""
    set_up()
    from plans.policies import apply_policy

    try:
        applied = apply_policy(*contents(file))
    except InvalidDocument as error:
        print_problems(file, error.problems, err=True)
        raise click.ClickException("The policy was refused, and the one in force stays.") from None
    click.echo(
        f"Policy v{applied.number} is in force. Tools: {len(applied.policy.tools)}. Rules: {len(applied.policy.rules)}."
    )


@policy.command()
def show() -> None:
    """Print the policy in force, as it was written."""
    set_up()
    from plans.policies import in_force

    click.echo(in_force().text.rstrip("\r\n"))
