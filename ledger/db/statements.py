"""Statements on whole rows, for what every request and every step repeats.

They skip the ORM's query compiler, which costs several times what the database does, and several can share a round
trip. Values pass through their fields as they do in the ORM; `save()`, signals and `auto_now` play no part.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Field, Model, Q

from ledger.db.conditions import as_sql, field_of

M = TypeVar("M", bound=Model)

Values = Sequence[Any]


class Statement(NamedTuple):
    sql: str
    parameters: Values = ()


def send(database: BaseDatabaseWrapper, statements: Sequence[Statement]) -> list[list[Values]]:
    """The rows that each statement gives. Each sees what was committed before it began, in one round trip too."""
    with database.cursor() as cursor:
        if database.vendor == "postgresql":
            cursor.execute(";".join(s.sql for s in statements), [value for s in statements for value in s.parameters])
            return [result.fetchall() if result.description else [] for result in cursor.cursor.results()]
        return [cursor.execute(*statement).fetchall() for statement in statements]


def fetch(model: type[M], *conditions: Q, **lookups: Any) -> M | None:
    """Any one row that the lookups find, outside a unit of work."""
    table = Table(connections[DEFAULT_DB_ALIAS], model)
    (found,) = send(table.database, [table.select(Q(*conditions, **lookups), limit=1)])
    return table.row(found[0]) if found else None


class Table(Generic[M]):
    def __init__(self, database: BaseDatabaseWrapper, model: type[M]) -> None:
        self.database, self.model, self.name = database, model, f'"{model._meta.db_table}"'

    def select(
        self, condition: Q, order: Sequence[str] = (), limit: int | None = None, lock: bool = False
    ) -> Statement:
        where, parameters = as_sql(self.database, self.model, condition)
        sql = f"SELECT {self.columns} FROM {self.name} WHERE {where}"  # noqa: S608
        if order:
            keys = (f'"{field_of(self.model, key.lstrip("-")).column}"{" DESC" * key.startswith("-")}' for key in order)
            sql += f" ORDER BY {', '.join(keys)}"
        if limit is not None:
            sql += f" LIMIT {limit:d}"
        return Statement(sql + " FOR NO KEY UPDATE" * (lock and self.database.vendor == "postgresql"), parameters)

    @property
    def columns(self) -> str:
        return _layout(self.model).columns

    def row(self, values: Values) -> M:
        """The object for the values of `columns`."""
        layout, values = _layout(self.model), list(values)
        for index, convert, column in layout.converters:
            values[index] = convert(values[index], column, self.database)
        return self.model.from_db(DEFAULT_DB_ALIAS, layout.names, values)

    def update(self, condition: Q, fields: Mapping[str, Any]) -> Statement:
        where, parameters = as_sql(self.database, self.model, condition)
        changed = {field_of(self.model, name): value for name, value in fields.items()}
        assignments = ", ".join(f'"{field.column}" = %s' for field in changed)
        values = [field.get_db_prep_save(value, self.database) for field, value in changed.items()]
        return Statement(f"UPDATE {self.name} SET {assignments} WHERE {where}", [*values, *parameters])  # noqa: S608

    def insert(self, row: M) -> Statement:
        """It gives the row's number."""
        fields = _layout(self.model).given
        values = [field.get_db_prep_save(getattr(row, field.attname), self.database) for field in fields]
        places = ", ".join(["%s"] * len(fields))
        return Statement(f"INSERT INTO {self.name} ({_names(fields)}) VALUES ({places}) RETURNING id", values)  # noqa: S608

    def insert_like(self, row: M, names: Sequence[str], variants: Sequence[Values]) -> Statement:
        """Copies of `row`, each with its own values for these fields, which must need no conversion."""
        own = [field_of(self.model, name) for name in names]
        shared = [field for field in _layout(self.model).given if field not in own]
        places, each = ", ".join(["%s"] * len(shared)), f"({', '.join(['%s'] * len(own))})"
        sql = (
            f"INSERT INTO {self.name} ({_names([*shared, *own])}) "  # noqa: S608
            f"SELECT {places}, own.* FROM (VALUES {', '.join([each] * len(variants))}) AS own"
        )
        values = [field.get_db_prep_save(getattr(row, field.attname), self.database) for field in shared]
        return Statement(sql, [*values, *(value for variant in variants for value in variant)])


class _Layout(NamedTuple):
    columns: str
    names: list[str]
    given: "list[Field[Any, Any]]"  # all but the number that the database gives
    converters: list[tuple[int, Any, Any]]


@cache
def _layout(model: type[Model]) -> _Layout:
    database, meta = connections[DEFAULT_DB_ALIAS], model._meta
    columns = [field.get_col(meta.db_table) for field in meta.concrete_fields]
    converters = [
        (index, convert, column)
        for index, column in enumerate(columns)
        for convert in (*database.ops.get_db_converters(column), *column.get_db_converters(database))
    ]
    given = [field for field in meta.concrete_fields if field is not meta.auto_field]
    return _Layout(_names(meta.concrete_fields), [field.attname for field in meta.concrete_fields], given, converters)


def _names(fields: "Iterable[Field[Any, Any]]") -> str:
    return ", ".join(f'"{field.column}"' for field in fields)
