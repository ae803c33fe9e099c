"""The one thing that an idle process asks its database: whether anything has been written."""

import logging

from django.db import connection

from ledger.db.outages import DATABASE_ERRORS

OUTAGE_TIMEOUT = 0.5

logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # it warns of every connection that it fails to make


def write_mark() -> object:
    """A value that differs once another connection has committed. Ask on a connection that is kept for this.

    That is the first to notice an outage, so it also makes PostgreSQL's pool fail quickly, and heal quickly afterwards.
    """
    if not (pool := getattr(connection, "pool", None)):
        return _ask("PRAGMA data_version")
    connection.ensure_connection()
    try:
        mark = _ask("SELECT pg_current_snapshot()::text")
    except DATABASE_ERRORS:
        pool.timeout = OUTAGE_TIMEOUT
        pool.drain()  # or it would find its dead connections one by one, and sleep longer after each
        raise
    pool.timeout = connection.settings_dict["OPTIONS"]["pool"]["timeout"]
    return mark


def _ask(sql: str) -> object:
    with connection.cursor() as cursor:
        return cursor.execute(sql).fetchone()
