"""A table's rows as lines of JSON, alike for both databases.

Django's serializers will not do: they cut times to milliseconds, and would write canonical text anew.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import IO, Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model, TextField
from django.db.models.functions import Cast

from ledger.fields import CanonicalField, CanonicalTextField

# Sessions and counts of failed sign-ins are better forgotten, and migrating makes the other two anew.
DISPOSABLE_APPS = ("auth", "axes", "contenttypes", "sessions")

_BATCH = 100  # rows, of which one may hold megabytes


def models_at(migrations: Mapping[str, str]) -> dict[str, type[Model]]:
    """The models of these apps as they were after these migrations, by table."""
    state = MigrationLoader(None).project_state(list(migrations.items()))
    models = state.apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if model._meta.app_label in migrations}


def columns(model: type[Model]) -> "dict[str, Field[Any, Any]]":
    return {str(field.column): field for field in model._meta.local_concrete_fields}


def dump(model: type[Model], file: IO[bytes]) -> int:
    """Returns the number of rows."""
    as_stored = [
        Cast(field.attname, TextField()) if isinstance(field, CanonicalField | CanonicalTextField) else field.attname
        for field in columns(model).values()
    ]
    count = 0
    for batch in _batches(model._base_manager.order_by("pk").values_list(*as_stored).iterator(_BATCH)):
        file.write("".join(f"{json.dumps(row, separators=(',', ':'), default=_as_text)}\n" for row in batch).encode())
        count += len(batch)
    return count


def load(model: type[Model], names: list[str], file: IO[bytes]) -> int:
    """Returns the number of rows. It goes past the ORM, which would give each `auto_now_add` the present time."""
    database, quote = connections[DEFAULT_DB_ALIAS], connection.ops.quote_name
    fields = [columns(model)[name] for name in names]
    into = f"{quote(model._meta.db_table)} ({', '.join(map(quote, names))})"
    statement = f"INSERT INTO {into} VALUES ({', '.join(['%s'] * len(names))})"  # noqa: S608

    def stored(field: "Field[Any, Any]", value: Any) -> Any:
        if value is None or isinstance(field, CanonicalField):
            return value
        return field.get_db_prep_save(field.to_python(value), database)

    count = 0
    with database.cursor() as cursor:
        for lines in _batches(file):
            rows = [[stored(*pair) for pair in zip(fields, json.loads(line), strict=True)] for line in lines]
            cursor.executemany(statement, rows)
            count += len(rows)
    return count


def last_id(model: type[Model]) -> int | None:
    """The last number that the table gave out. After a purge that is above every row's, and the ledger names it."""
    if not (field := model._meta.auto_field):
        return None
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT MAX(seq) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
        else:
            query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
            cursor.execute(query, [model._meta.db_table, field.column])
        return int(cursor.fetchone()[0] or 0)


def set_last_id(model: type[Model], number: int) -> None:
    assert model._meta.auto_field
    table, column = model._meta.db_table, model._meta.auto_field.column
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, number])
        else:
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, column, number])


def _as_text(value: object) -> str:
    if isinstance(value, date | Decimal | UUID):
        return str(value)
    raise TypeError(f"A backup cannot hold a value of type {type(value).__name__}.")


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, _BATCH)), [])
