"""The real servers that the benchmarks measure."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

from tests.support.api import PASSWORD
from tests.support.server import ROOT, Server
from tests.support.services import Redis, start_postgres

SETUPS = ("embedded", "postgresql", "scaled")


@contextmanager
def serving(setup="embedded"):
    """One process on SQLite, one on PostgreSQL, or a server and two workers on PostgreSQL and Redis."""
    database_url = None if setup == "embedded" else start_postgres().new_database()
    broker = Redis() if setup == "scaled" else None
    with tempfile.TemporaryDirectory() as home:
        server = Server(home, database_url, {"PYTHONPATH": str(ROOT)}, broker and broker.url)
        try:
            yield server.populate()
        finally:
            server.kill()
            if broker:
                broker.crash()


@contextmanager
def serving_program(program):
    """A server of any release, and the token of an agent that may call `write` with nobody asked."""
    with tempfile.TemporaryDirectory() as home:
        server = Server(home)
        server.program = [program]

        def command(*words):
            return subprocess.check_output([*server.program, *words], env=server.env, cwd=home, text=True).strip()

        token = command("user", "add", "agent", "--role", "agent", "--token")
        Path(home, "policy.json").write_text('{"review": "never", "tools": {"write": {"risk": "write"}}}')
        command("policy", "apply", "policy.json")
        try:
            server.start()
            yield server, token
        finally:
            server.kill()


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
