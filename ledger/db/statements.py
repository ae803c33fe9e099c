"""Statements on whole rows, only for what every step repeats. A contract in `pyproject.toml` lists who may use them.

They skip the ORM's query compiler, which costs several times what the database does, and several can share a round
trip. Values pass through their fields as they do in the ORM; `save()`, signals and `auto_now` play no part.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Field, Model, Q
from django.db.models.base import ModelState

from ledger.db.conditions import as_sql, field_of, for_database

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


def rows(sql: str, *parameters: Any) -> list[Values]:
    """Of one query, outside a unit of work."""
    return send(connections[DEFAULT_DB_ALIAS], [Statement(sql, parameters)])[0]


def fetch(model: type[M], *conditions: Q, **lookups: Any) -> M | None:
    """Any one row that the lookups find, outside a unit of work."""
    database = connections[DEFAULT_DB_ALIAS]
    (found,) = send(database, [table(model).select(Q(*conditions, **lookups), limit=1)])
    return table(model).row(database, found[0]) if found else None


def insert(row: Model) -> None:
    """Outside a unit of work. The object gets no number."""
    into = table(type(row))
    send(connections[DEFAULT_DB_ALIAS], [into.insert(into.values_of(row))])


class Table(Generic[M]):
    """One model's statements. What they have in common is worked out once."""

    def __init__(self, model: type[M]) -> None:
        database, meta = connections[DEFAULT_DB_ALIAS], model._meta
        self.model, self.name, self.names = model, f'"{meta.db_table}"', _names(meta.concrete_fields)
        self.columns = _columns(model, self.names)
        self._given = _names(field for field in meta.concrete_fields if field is not meta.auto_field)
        self.locking = " FOR NO KEY UPDATE" * (database.vendor == "postgresql")
        self._converters = [
            (field.attname, convert, column)
            for field in meta.concrete_fields
            for column in [field.get_col(meta.db_table)]
            for convert in (*database.ops.get_db_converters(column), *column.get_db_converters(database))
        ]

    def select(self, condition: Q, order: Sequence[str] = (), limit: int | None = None) -> Statement:
        where, parameters = as_sql(self.model, condition)
        sql = f"SELECT {self.columns} FROM {self.name} WHERE {where}"  # noqa: S608
        if order:
            keys = (f'"{field_of(self.model, key.lstrip("-")).column}"{" DESC" * key.startswith("-")}' for key in order)
            sql += f" ORDER BY {', '.join(keys)}"
        if limit is not None:
            sql += f" LIMIT {limit:d}"
        return Statement(sql, parameters)

    def row(self, database: BaseDatabaseWrapper, values: Values) -> M:
        """The object for the values of `columns`. It is made as unpickling makes one, since `__init__` is slow."""
        fields = dict(zip(self.names, values, strict=True))
        for name, convert, column in self._converters:
            if fields[name] is not None:
                fields[name] = convert(fields[name], column, database)
        row = self.model.__new__(self.model)
        vars(row).update(fields, _state=ModelState())
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
        return row

    def update(self, condition: Q, fields: Mapping[str, Any]) -> Statement:
        where, parameters = as_sql(self.model, condition)
        sql = f"UPDATE {self.name} SET {_columns(self.model, tuple(fields), ' = %s')} WHERE {where}"  # noqa: S608
        return Statement(sql, [*for_database(self.model, fields), *parameters])

    def update_row(self, pk: Any, fields: Mapping[str, Any]) -> Statement:
        sql = f"UPDATE {self.name} SET {_columns(self.model, tuple(fields), ' = %s')} WHERE id = %s"  # noqa: S608
        return Statement(sql, [*for_database(self.model, fields), *for_database(self.model, {"id": pk})])

    def insert(self, values: Mapping[str, Any]) -> Statement:
        """Of `values_of` a row. It gives the row's number."""
        columns, places = _columns(self.model, self._given), _places(self._given)
        sql = f"INSERT INTO {self.name} ({columns}) VALUES ({places}) RETURNING id"  # noqa: S608
        return Statement(sql, for_database(self.model, values))

    def insert_many(self, shared: Mapping[str, Any], names: Sequence[str], variants: Sequence[Values]) -> Statement:
        """Rows that differ only in these fields, whose values must need no conversion."""
        shared = {name: value for name, value in shared.items() if name not in names}
        sql = (
            f"INSERT INTO {self.name} ({_columns(self.model, (*shared, *names))}) "  # noqa: S608
            f"SELECT {_places(shared)}, own.* FROM (VALUES {', '.join([f'({_places(names)})'] * len(variants))}) AS own"
        )
        return Statement(sql, [*for_database(self.model, shared), *(value for each in variants for value in each)])

    def values_of(self, row: M) -> dict[str, Any]:
        """All but the number that the database gives."""
        values = vars(row)
        return {name: values[name] for name in self._given}


@cache
def table(model: type[M]) -> Table[M]:
    return Table(model)


def _names(fields: "Iterable[Field[Any, Any]]") -> tuple[str, ...]:
    return tuple(field.attname for field in fields)


@cache
def _columns(model: type[Model], names: tuple[str, ...], after_each: str = "") -> str:
    return ", ".join(f'"{field_of(model, name).column}"{after_each}' for name in names)


def _places(names: Collection[str]) -> str:
    return ", ".join(["%s"] * len(names))
