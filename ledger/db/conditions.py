"""A `Q` on one table's own columns, written as SQL or tested on a row in memory."""

import operator
from functools import cache
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BooleanField, Field, Model, Q

_COMPARISONS = {"exact": ("=", operator.eq), "lte": ("<=", operator.le), "gt": (">", operator.gt)}


@cache
def field_of(model: type[Model], name: str) -> "Field[Any, Any]":
    field = model._meta.get_field(name)
    assert isinstance(field, Field)
    return field


def as_sql(database: BaseDatabaseWrapper, model: type[Model], condition: Q) -> tuple[str, list[Any]]:
    parts = [
        as_sql(database, model, child) if isinstance(child, Q) else _test(database, model, *child)  # type: ignore[misc]
        for child in condition.children
    ]
    sql = f" {condition.connector} ".join(sql for sql, _ in parts) or "TRUE"
    # Unlike SQL's own NOT, this is true of a NULL, as Python's is.
    return f"({sql}){' IS NOT TRUE' * condition.negated}", [value for _, values in parts for value in values]


def holds(row: Model, condition: Q) -> bool:
    results = (holds(row, c) if isinstance(c, Q) else _passes(row, *c) for c in condition.children)  # type: ignore[misc]
    return (all(results) if condition.connector == Q.AND else any(results)) != condition.negated


def _test(database: BaseDatabaseWrapper, model: type[Model], lookup: str, value: Any) -> tuple[str, list[Any]]:
    name, _, kind = lookup.partition("__")
    field = field_of(model, name)
    column = f'"{field.column}"'
    if kind == "in":
        values = [field.get_db_prep_value(each, database) for each in value]
        return f"{column} IN ({', '.join(['%s'] * len(values)) or 'NULL'})", values
    if kind == "isnull" or value is None:
        return f"{column} IS {'NOT NULL' if value is False else 'NULL'}", []
    if isinstance(field, BooleanField):  # bare, as the ORM writes it, or SQLite would choose other indexes
        return column if value else f"NOT {column}", []
    return f"{column} {_COMPARISONS[kind or 'exact'][0]} %s", [field.get_db_prep_save(value, database)]


def _passes(row: Model, lookup: str, value: Any) -> bool:
    name, _, kind = lookup.partition("__")
    actual = getattr(row, field_of(type(row), name).attname)
    if kind == "in":
        return actual in value
    if kind == "isnull" or value is None:
        return (actual is None) == (value is not False)
    return actual is not None and bool(_COMPARISONS[kind or "exact"][1](actual, value))
