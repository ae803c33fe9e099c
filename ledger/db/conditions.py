"""Values and conditions: a `Q` on one table's own columns, written as SQL or tested on a row in memory."""

import operator
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import (
    BooleanField,
    CharField,
    DateTimeField,
    Field,
    FloatField,
    ForeignKey,
    IntegerField,
    Model,
    Q,
)

from ledger.fields import CanonicalField, ProseField, prose

_COMPARISONS = {"exact": ("=", operator.eq), "lte": ("<=", operator.le), "gt": (">", operator.gt)}


@cache
def field_of(model: type[Model], name: str) -> "Field[Any, Any]":
    field = model._meta.get_field(name)
    assert isinstance(field, Field)
    return field


def for_database(model: type[Model], fields: Mapping[str, Any]) -> list[Any]:
    return [
        value if value is None or (prepare := _preparer(model, name)) is None else prepare(value)
        for name, value in fields.items()
    ]


def as_sql(model: type[Model], condition: Q) -> tuple[str, list[Any]]:
    parts = [
        as_sql(model, child) if isinstance(child, Q) else _test(model, *child)  # type: ignore[misc]
        for child in condition.children
    ]
    sql = f" {condition.connector} ".join(sql for sql, _ in parts) or "TRUE"
    # Unlike SQL's own NOT, this is true of a NULL, as Python's is.
    return f"({sql}){' IS NOT TRUE' * condition.negated}", [value for _, values in parts for value in values]


def holds(row: Model, condition: Q) -> bool:
    results = (holds(row, c) if isinstance(c, Q) else _passes(row, *c) for c in condition.children)  # type: ignore[misc]
    return (all(results) if condition.connector == Q.AND else any(results)) != condition.negated


@cache
def _preparer(model: type[Model], name: str) -> Callable[[Any], Any] | None:
    """What turns a field's value into the database's, unless they are the same."""
    field = field_of(model, name)
    field = field.target_field if isinstance(field, ForeignKey) else field
    if isinstance(field, BooleanField | CharField | FloatField | IntegerField):
        return None
    if isinstance(field, CanonicalField | ProseField):
        return field.get_prep_value
    return _time if isinstance(field, DateTimeField) else _cached_preparer(field)


def _cached_preparer(field: "Field[Any, Any]") -> Callable[[Any], Any]:
    """Each change writes the same few times and amounts several times over."""
    return lru_cache(8)(lambda value: field.get_db_prep_save(value, connections[DEFAULT_DB_ALIAS]))


_time = _cached_preparer(DateTimeField())


def _test(model: type[Model], lookup: str, value: Any) -> tuple[str, list[Any]]:
    name, _, kind = lookup.partition("__")
    field = field_of(model, name)
    column = f'"{field.column}"'
    if kind == "in":
        values = list(map(prepare, value) if (prepare := _preparer(model, name)) else value)
        return f"{column} IN ({', '.join(['%s'] * len(values)) or 'NULL'})", values
    if kind == "isnull" or value is None:
        return f"{column} IS {'NOT NULL' if value is False else 'NULL'}", []
    if isinstance(field, BooleanField):  # bare, as the ORM writes it, or SQLite would choose other indexes
        return column if value else f"NOT {column}", []
    return f"{column} {_COMPARISONS[kind or 'exact'][0]} %s", for_database(model, {name: value})


def _passes(row: Model, lookup: str, value: Any) -> bool:
    name, _, kind = lookup.partition("__")
    field = field_of(type(row), name)
    actual = getattr(row, field.attname)
    if isinstance(field, ProseField) and value is not None and kind != "isnull":  # compared as it is stored
        actual, value = prose(actual), list(map(prose, value)) if kind == "in" else prose(value)
    if kind == "in":
        return actual in value
    if kind == "isnull" or value is None:
        return (actual is None) == (value is not False)
    return actual is not None and bool(_COMPARISONS[kind or "exact"][1](actual, value))
