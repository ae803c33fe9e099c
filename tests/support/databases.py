"""Copies of databases and of rows. Migrating takes seconds, and copying the result takes milliseconds."""

import hashlib
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import cache
from itertools import chain
from pathlib import Path

from django.apps import apps
from django.db import connection
from filelock import FileLock

from tests.support.services import start_postgres

ROOT = Path(__file__).resolve().parents[2]
SQLITE_FILE = "plangate.sqlite3"
_CACHE = ROOT / ".pytest_cache" / "migrated"
_NOT_INHERITED = ("DJANGO_", "PLANGATE_", "CELERY_", "EMAIL_", "DATABASE_URL")


def inherited_environment():
    """This process's variables, less any that could lead to the developer's own installation."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}


def migrated_postgres():
    """The address of a new database that has its tables."""
    return start_postgres().new_database(like=postgres_template())


@cache
def postgres_template():
    url = start_postgres().new_database()
    with tempfile.TemporaryDirectory() as home:
        _migrate(PLANGATE_HOME=home, DATABASE_URL=url)
    return url


@cache
def sqlite_template():
    """A file that all processes share, and later runs too until something that shapes the tables changes."""
    _CACHE.mkdir(parents=True, exist_ok=True)
    template = _CACHE / f"{_fingerprint()}.sqlite3"
    with FileLock(_CACHE / "lock"):
        if not template.exists():
            with tempfile.TemporaryDirectory(dir=_CACHE) as home:
                _migrate(PLANGATE_HOME=home)
                with closing(sqlite3.connect(Path(home, SQLITE_FILE))) as database:
                    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                Path(home, SQLITE_FILE).rename(template)
    return template


def read_rows():
    """All that Plangate's tables in the test database hold, for `insert_rows`."""
    own = {model._meta.db_table for model in apps.get_models() if not model.__module__.startswith("django.")}
    found = {}
    with connection.cursor() as cursor:
        for table in sorted(own):
            if rows := cursor.execute(f"SELECT * FROM {table}").fetchall():
                found[table] = rows
    return found


def insert_rows(tables):
    with connection.cursor() as cursor:
        for table, rows in tables.items():
            row = f"({', '.join(['%s'] * len(rows[0]))})"
            cursor.execute(f"INSERT INTO {table} VALUES {', '.join([row] * len(rows))}", [*chain(*rows)])


def _fingerprint():
    """The migrations, the ledger, which adds its guards after them, and the libraries, which bring their own."""
    sources = [*ROOT.glob("*/migrations/*.py"), *ROOT.glob("ledger/**/*.py"), ROOT / "uv.lock"]
    return hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in sorted(sources))).hexdigest()[:16]


def _migrate(**env):
    command = [Path(sys.executable).with_name("plangate"), "migrate"]
    subprocess.run(command, env=inherited_environment() | env, check=True, stdout=subprocess.DEVNULL)
