"""Triggers with which the database itself refuses to change or delete an event."""

from typing import Any

from django.db import connections

_SQLITE = [
    f"CREATE TRIGGER IF NOT EXISTS ledger_event_no_{verb} BEFORE {verb} ON ledger_event "
    "BEGIN SELECT RAISE(ABORT, 'The ledger is append-only'); END"
    for verb in ("update", "delete")
]
_POSTGRESQL = [
    "CREATE OR REPLACE FUNCTION ledger_refuse() RETURNS trigger LANGUAGE plpgsql AS "
    "$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = 'The ledger is append-only'; END $$",
    "CREATE OR REPLACE TRIGGER ledger_event_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_event "
    "FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse()",
]


def install_guards(using: str = "default", **_: Any) -> None:
    """Runs after every migration, because SQLite drops a table's triggers when Django rebuilds it."""
    connection = connections[using]
    if "ledger_event" in connection.introspection.table_names():
        with connection.cursor() as cursor:
            for statement in _SQLITE if connection.vendor == "sqlite" else _POSTGRESQL:
                cursor.execute(statement)
