"""Setting Django up for a command, on a database that is ready."""

import gc
import os
import sys

import click
import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from filelock import FileLock

from plangate.home import StartError
from plangate.schema import Schema, create_tables


def set_up(*, may_migrate: bool = False) -> None:
    load_django()
    reach_database()
    with FileLock(settings.PLANGATE_HOME / "lock"):
        if (schema := Schema()).is_behind:
            if not (may_migrate or settings.EMBEDDED_DATABASE):
                raise StartError(
                    "The database at DATABASE_URL needs its tables made or upgraded. Run `plangate migrate`."
                )
            gc.freeze()  # migrating builds many classes, and each collection would walk all that was imported
            if schema.is_new:
                create_tables()
            else:
                _upgrade()


def _upgrade() -> None:
    if sys.stderr.isatty():
        click.echo("Upgrading the tables…", err=True)
    call_command("migrate", verbosity=0, skip_checks=True)


def load_django() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "plangate.settings"
    django.setup()


def reach_database() -> None:
    if connection.vendor == "postgresql":
        # The pool would retry in silence, and then report a timeout in place of the cause.
        with connection.wrap_database_errors:
            connection.Database.connect(**connection.get_connection_params()).close()  # type: ignore[attr-defined]


@click.command()
def migrate() -> None:
    """Create or upgrade the tables."""
    set_up(may_migrate=True)
    click.echo("The database is up to date.")
