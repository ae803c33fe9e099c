from datetime import timedelta

import click

from plangate.cli.database import set_up


@click.command()
@click.argument("plan_id", required=False)
@click.option(
    "--older-than", metavar="AGE", help="In place of PLAN_ID: all that ended, or runs that fell quiet, so long ago."
)
@click.option("--no-rewrite", is_flag=True, help="Do not rewrite the database's files, which holds writers up.")
def purge(plan_id: str | None, older_than: str | None, no_rewrite: bool) -> None:
    """Erase the content of a finished plan, and of the plans below it, for good. Their events still verify."""
    if (plan_id is None) == (older_than is None):
        raise click.UsageError("Give a PLAN_ID, or else --older-than.")
    set_up()
    from audit.purge import scrub_files

    if older_than is not None:
        _purge_older(_age(older_than))
    else:
        _purge_one(str(plan_id))
    if not scrub_files(rewrite=not no_rewrite):
        raise click.ClickException("A long reader keeps old pages in SQLite's log. Run this again to clear them.")


def _age(text: str) -> timedelta:
    from pydantic import TypeAdapter, ValidationError

    from plans.core.base.base_schema import Timeout

    try:
        if text.strip()[-1:].isalpha():  # a bare 90 would be seconds, and erase nearly everything
            return timedelta(seconds=TypeAdapter(Timeout).validate_python(text))
    except ValidationError:
        pass
    raise click.BadParameter("Give a length of time with its unit, such as 90d.", param_hint="--older-than")


def _purge_one(plan_id: str) -> None:
    from audit.purge import purge
    from plans.errors import Refusal
    from plans.models import Plan

    if not (plan := Plan.objects.filter(plan_id=plan_id).first()):
        raise click.ClickException(f"There is no plan '{plan_id}'.")
    try:
        click.echo(f"Purged {plan_id}. Events whose data was erased: {purge(plan):,}.")
    except Refusal as refusal:
        raise click.ClickException(refusal.message) from None


def _purge_older(age: timedelta) -> None:
    from django.utils import timezone

    from audit.purge import purge_older

    count = 0
    for plan, why_left in purge_older(timezone.now() - age):
        count += why_left is None
        if why_left:
            click.echo(f"Left {plan}: {why_left}", err=True)
    click.echo(f"Plans and runs purged: {count:,}.")
