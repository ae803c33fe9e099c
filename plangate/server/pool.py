"""Making PostgreSQL's pool of connections fail quickly when the server is lost, and heal quickly when it is back."""

import logging

from django.db import connection

from ledger.db.outages import DATABASE_ERRORS

OUTAGE_TIMEOUT = 0.5

logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # it warns of every connection that it fails to make


def watch() -> None:
    """A timer, whose own connection is the first to notice."""
    if not (pool := getattr(connection, "pool", None)):
        return
    connection.ensure_connection()
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DATABASE_ERRORS:
        pool.timeout = OUTAGE_TIMEOUT
        pool.drain()  # or it would find its dead connections one by one, and sleep longer after each
        raise
    pool.timeout = connection.settings_dict["OPTIONS"]["pool"]["timeout"]
