"""Reading and writing whole rows without the ORM's query compiler, which costs several times what the database does.

This is for the few statements that every request and every step repeats. Values pass through their fields as they
do in the ORM; `save()`, signals and `auto_now` play no part.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from django.core.exceptions import ObjectDoesNotExist
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import BooleanField, Field, Model, Q

M = TypeVar("M", bound=Model)

_BATCH = 200


def fetch(model: type[M], name: str, value: Any, *, lock: bool = False) -> M | None:
    """The row whose unique field `name` has this value. With `lock`, it is held until the transaction ends."""
    test, values = _test(model, name, value)
    locking = " FOR NO KEY UPDATE" if lock and connection.vendor == "postgresql" else ""
    return next(iter(_read(model, test + locking, values)), None)


def get(model: type[M], pk: Any, *, lock: bool = False) -> M:
    if (row := fetch(model, model._meta.pk.name, pk, lock=lock)) is None:
        raise ObjectDoesNotExist(f"There is no {model._meta.verbose_name} {pk}.")
    return row


def select(model: type[M], condition: Q, order: Sequence[str] = (), limit: int | None = None) -> list[M]:
    """What `filter(condition).order_by(*order)[:limit]` finds. Only ANDs of `exact` and `in` skip the compiler."""
    lookups = [child for child in condition.children if isinstance(child, tuple) and _is_plain(child[0])]
    if condition.negated or condition.connector != Q.AND or not lookups or len(lookups) < len(condition.children):
        return list(model._default_manager.filter(condition).order_by(*order)[:limit])
    tests = [_test(model, lookup, value) for lookup, value in lookups]
    clauses = " AND ".join(test for test, _ in tests)
    if order:
        keys = (f'"{_field(model, name.lstrip("-")).column}"{" DESC" * name.startswith("-")}' for name in order)
        clauses += f" ORDER BY {', '.join(keys)}"
    if limit is not None:
        clauses += f" LIMIT {limit:d}"
    return _read(model, clauses, [value for _, values in tests for value in values])


def save(row: Model, names: Iterable[str]) -> None:
    fields, meta = [_field(type(row), name) for name in names], row._meta
    assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
    statement = f'UPDATE "{meta.db_table}" SET {assignments} WHERE "{meta.pk.column}" = %s'  # noqa: S608
    with connection.cursor() as cursor:
        cursor.execute(statement, _values([row], [*fields, meta.pk]))


def insert(rows: Sequence[M]) -> Sequence[M]:
    """Add rows of one model, and give them their numbers."""
    for start in range(0, len(rows), _BATCH):
        batch, meta = rows[start : start + _BATCH], rows[0]._meta
        fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
        places = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * len(batch))
        statement = f'INSERT INTO "{meta.db_table}" ({_columns(fields)}) VALUES {places} RETURNING "{meta.pk.column}"'  # noqa: S608
        with connection.cursor() as cursor:
            cursor.execute(statement, _values(batch, fields))
            for row, (pk,) in zip(batch, cursor.fetchall(), strict=True):
                row.pk, row._state.adding, row._state.db = pk, False, DEFAULT_DB_ALIAS
    return rows


def _is_plain(lookup: str) -> bool:
    return "__" not in lookup.removesuffix("__in")


def _test(model: type[Model], lookup: str, value: Any) -> tuple[str, list[Any]]:
    database, field = connections[DEFAULT_DB_ALIAS], _field(model, lookup.removesuffix("__in"))
    if lookup.endswith("__in"):
        values = [field.get_db_prep_value(each, database) for each in value]
        return f'"{field.column}" IN ({", ".join(["%s"] * len(values)) or "NULL"})', values
    if value is None:
        return f'"{field.column}" IS NULL', []
    if isinstance(field, BooleanField):  # bare, as the ORM writes it, or SQLite would choose other indexes
        return f'{"" if value else "NOT "}"{field.column}"', []
    return f'"{field.column}" = %s', [field.get_db_prep_value(value, database)]


def _read(model: type[M], clauses: str, parameters: list[Any]) -> list[M]:
    database = connections[DEFAULT_DB_ALIAS]
    start, names, converters = _reader(model)
    with database.cursor() as cursor:
        cursor.execute(f"{start} WHERE {clauses}", parameters)
        found = [list(row) for row in cursor.fetchall()]
    for values in found:
        for index, convert, column in converters:
            values[index] = convert(values[index], column, database)
    return [model.from_db(DEFAULT_DB_ALIAS, names, values) for values in found]


def _values(rows: Sequence[Model], fields: "list[Field[Any, Any]]") -> list[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(getattr(row, field.attname), database) for row in rows for field in fields]


def _columns(fields: "Iterable[Field[Any, Any]]") -> str:
    return ", ".join(f'"{field.column}"' for field in fields)


@cache
def _field(model: type[Model], name: str) -> "Field[Any, Any]":
    field = model._meta.get_field(name)
    assert isinstance(field, Field)
    return field


@cache
def _reader(model: type[Model]) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    meta, fields = model._meta, model._meta.concrete_fields
    columns = [field.get_col(meta.db_table) for field in fields]
    converters = [
        (index, convert, column)
        for index, column in enumerate(columns)
        for convert in (*connection.ops.get_db_converters(column), *column.get_db_converters(connection))
    ]
    return f'SELECT {_columns(fields)} FROM "{meta.db_table}"', [field.attname for field in fields], converters  # noqa: S608
