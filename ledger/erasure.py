"""Erasing a stream's data, from the tables and then from the database's files."""

from collections.abc import Iterable

from django.db import connection

from ledger.models import EventData, LongText


def erase_data(stream: str) -> int:
    """Returns how many events lost their data. The caller records `plan.purged`, or the stream no longer verifies."""
    LongText.objects.filter(stream=stream).delete()
    return EventData.objects.filter(event__stream__name=stream).delete()[0]


def scrub(tables: Iterable[str], *, rewrite: bool) -> bool:
    """Drop what deleted rows left in the files. Call outside a transaction. False if a long reader got in the way.

    Only a `rewrite`, which holds writers up, also reaches the stray copies in the unused parts of pages.
    """
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # ANALYZE, because the planner's statistics quote values.
            cursor.execute(f"VACUUM (FULL {rewrite}, ANALYZE) {', '.join(map(connection.ops.quote_name, tables))}")
            return True
        if rewrite:
            cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        was_busy, *_ = cursor.fetchone()
        return not was_busy
