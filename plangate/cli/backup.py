"""Backing up and restoring. Neither upgrades the database that it finds."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from plangate.cli.database import load_django, reach_database


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Write the database, the keys and the seals to a new FILE. Servers may go on running."""
    with _ready(f"{file} was not written"):
        from plangate.backup.create import create

        manifest = create(file)
    click.echo(f"Wrote {file}. Events: {manifest.tables['ledger_event'].rows:,}. It holds the keys: keep it private.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--source-stopped",
    is_flag=True,
    help="The installation was stopped before the backup and never ran again, so its plans may carry on at once.",
)
@click.option("--no-verify", is_flag=True, help="Restore even a ledger that does not verify.")
def restore(file: Path, source_stopped: bool, no_verify: bool) -> None:
    """Restore FILE into an empty database, SQLite or PostgreSQL, and pause its unfinished plans."""
    with _ready("Nothing was restored"):
        from plangate.backup.restore import restore

        done = restore(file, source_stopped=source_stopped, verify=not no_verify)
    click.echo(f"Restored the backup of {done.made_at:%Y-%m-%d %H:%M:%S} UTC.")
    if done.verified:
        click.echo(f"The ledger is intact. Events: {done.verified.events:,}. Seals: {done.verified.seals:,}.")
    if done.old_seals:
        click.echo(f"The seals that were in the data folder are now {done.old_seals}.")
    if done.held_plans:
        click.echo(
            f"Plans held: {done.held_plans:,}. Their calls may have been made since: look before you resume them."
        )
    if not source_stopped:
        click.echo("Every token, password and link to Slack has ended, since any might have been revoked.")
        click.echo("Do again any change of user or policy, removal of a passkey and purge that came after the backup.")
        click.echo("Then let people in with `plangate user link`, and agents with `plangate user token`.")


@contextmanager
def _ready(outcome: str) -> Iterator[None]:
    load_django()
    reach_database()
    from plangate.backup.archive import BackupError

    try:
        yield
    except BackupError as error:
        raise click.ClickException(f"{outcome}. {error}") from None
    except OSError as error:
        raise click.ClickException(f"{outcome}: {error.strerror or error}.") from None
