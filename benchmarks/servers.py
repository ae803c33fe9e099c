"""The real servers that the benchmarks measure."""

import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import psutil

from tests.support.api import PASSWORD
from tests.support.server import PLANGATE, ROOT, Server
from tests.support.services import Redis, start_postgres

SETUPS = ("embedded", "postgresql", "scaled")


class CheckoutServer(Server):
    """Its server and commands are those of any checkout in which `uv sync` has been run."""

    def __init__(self, checkout, home, database_url, broker_url):
        self.checkout = checkout
        super().__init__(home, database_url, {"PYTHONPATH": str(checkout)}, broker_url)

    def with_tables(self):
        return super().with_tables() if self.checkout == ROOT else self

    def _launch(self, program, *rest):
        return super()._launch([PLANGATE if self.checkout == ROOT else self.checkout / ".venv/bin/plangate"], *rest)


@contextmanager
def serving(setup="embedded", checkout=ROOT):
    """One process on SQLite, one on PostgreSQL, or a server and two workers on PostgreSQL and Redis."""
    database_url = None if setup == "embedded" else start_postgres().new_database()
    broker = Redis() if setup == "scaled" else None
    with tempfile.TemporaryDirectory() as home:
        server = CheckoutServer(checkout, home, database_url, broker and broker.url)
        try:
            yield server.populate()
        finally:
            server.kill()
            if broker:
                broker.crash()


def checkouts():
    """This one, and then each whose path is on the command line."""
    return [ROOT, *(Path(word).resolve() for word in sys.argv[1:] if Path(word, ".venv").is_dir())]


def named(choices, default=None):
    """Those of the choices that are on the command line, or else the default, or else all."""
    return [choice for choice in choices if getattr(choice, "__name__", choice) in sys.argv] or default or choices


def processor_seconds(server):
    """Of the server's own process, so without the database and the workers."""
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def settle(server):
    """Wait until the server uses less than a tenth of a core, or for 30 seconds."""
    for _ in range(100):
        before = processor_seconds(server)
        time.sleep(0.3)
        if processor_seconds(server) - before < 0.03:
            return


def bytes_stored(server):
    """For each of SQLite's tables, the bytes in use in its pages and its indexes'. The file itself grows in leaps."""
    used = "SELECT tbl_name, SUM(pgsize - unused) FROM dbstat JOIN sqlite_master USING (name) GROUP BY tbl_name"
    with closing(sqlite3.connect(server.home / "plangate.sqlite3")) as database:
        return Counter(dict(database.execute(used)))


def index_audit(server):
    """Now, or a timer would do it in the middle of a measurement."""
    server.http.get(
        "/api/v1/audit", headers={"Authorization": f"Bearer {server.tokens['viewer']}"}, timeout=600
    ).raise_for_status()


def signed_in(server, name):
    client = httpx.Client(base_url=server.url, trust_env=False, timeout=60)
    client.get("/accounts/login/")
    form = {"username": name, "password": PASSWORD, "csrfmiddlewaretoken": client.cookies["plangate_csrf"]}
    assert client.post("/accounts/login/", data=form).is_redirect
    return client


def load(client, address):
    return client.get(address).raise_for_status()


def megabytes(server):
    """The resident memory of the server and its children."""
    process = psutil.Process(server.process.pid)
    return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 2**20
