"""Restoring the tables: migrate to where the backup was made, load its rows, and migrate on from there."""

from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import ZipFile

from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.db import DataError, IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from ledger.db.transactions import lift_timeouts, lock, writing
from plangate.backup import archive, tables
from plangate.backup.archive import BackupError, Manifest
from plangate.schema import Schema, create_tables


def require_known(manifest: Manifest) -> None:
    if set(manifest.migrations.items()) - set(MigrationLoader(None).disk_migrations):
        raise archive.too_new(manifest.release)


def require_empty() -> None:
    """Tables will do, if `plangate migrate` made them and nothing has used them."""
    schema = Schema()
    if others := schema.foreign_apps:
        raise BackupError(f"The database has tables of other apps: {', '.join(others)}. Restore into a new one.")
    for model in tables.models_at(schema.reached).values():
        if model._meta.app_label not in tables.DISPOSABLE_APPS and model._base_manager.exists():
            raise BackupError(
                "The database already holds data. "
                "Point DATABASE_URL at a new database or, for SQLite, PLANGATE_HOME at an empty folder."
            )


@contextmanager
def emptied() -> Iterator[None]:
    """One transaction, on a database without Plangate's tables. Both databases roll back changes to tables too."""
    # SQLite can alter tables in a transaction only if it stopped checking keys before that began.
    with connection.constraint_checks_disabled(), writing():
        lift_timeouts()
        lock("restore")
        _drop_empty_tables()
        yield
        connection.check_constraints()


def fill(zipped: ZipFile, manifest: Manifest) -> None:
    latest = MigrationLoader(None).graph.leaf_nodes()
    is_current = manifest.migrations == {app: name for app, name in latest if app not in tables.DISPOSABLE_APPS}
    if is_current:
        create_tables()
    else:
        _migrate(list(manifest.migrations.items()))
    models = tables.models_at(manifest.migrations)
    for name, table in manifest.tables.items():
        with _refusing(f"The table {name}"), zipped.open(archive.member(name)) as file:
            count = tables.load(models[name], table.columns, file)
        if count != table.rows:
            raise BackupError(f"The backup is damaged: it should have {table.rows} rows of {name}, and has {count}.")
        if table.last_id:
            tables.set_last_id(models[name], table.last_id)
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:  # or what follows is planned for empty tables
            for name in models:
                cursor.execute(f"ANALYZE {connection.ops.quote_name(name)}")
    with _refusing("The rows"):
        connection.check_constraints()
    if not is_current:
        _migrate(latest)
        call_command("migrate", verbosity=0, skip_checks=True)  # for what follows them, such as the ledger's guards


def _migrate(targets: list[tuple[str, str]]) -> None:
    # PostgreSQL alters no table that has checks pending, and here no commit comes between migrations to run them.
    MigrationExecutor(connection, lambda *_: connection.check_constraints()).migrate(targets)


def _drop_empty_tables() -> None:
    reached, is_postgresql = Schema().reached, connection.vendor == "postgresql"
    names = [connection.ops.quote_name(name) for name in tables.models_at(reached)]
    with connection.cursor() as cursor:
        if names and is_postgresql:  # or a row could arrive between the look and the drop
            cursor.execute(f"LOCK TABLE {', '.join(names)} IN SHARE MODE")
        require_empty()
        for name in names:
            cursor.execute(f"DROP TABLE {name} CASCADE" if is_postgresql else f"DROP TABLE {name}")
    if reached:
        MigrationRecorder(connection).flush()


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except (DataError, IntegrityError, KeyError, TypeError, ValidationError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise BackupError(f"{what} of the backup cannot be loaded: {type(error).__name__}: {cause}") from None
