"""Where the examples' tools keep their own data, which is none of Plangate's."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.conf import settings

from plangate.home import home


def folder() -> Path:
    path = home() / "examples"
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def transaction(seed: Path) -> Iterator[sqlite3.Connection]:
    """A transaction on the database that the SQL file `seed` fills on first use."""
    with closing(sqlite3.connect(folder() / f"{seed.stem}.sqlite3", timeout=30)) as database, database:
        database.row_factory = sqlite3.Row
        database.execute("BEGIN IMMEDIATE")
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            # `executescript` would commit first, and let a second caller fill it too.
            for statement in seed.read_text(encoding="utf-8").split(";\n"):
                database.execute(statement)
        yield database


def linger(seconds: float) -> None:
    """In the demo, take as long as a remote service would, so that there is something to watch."""
    if settings.PLANGATE_DEMO:
        time.sleep(seconds)
