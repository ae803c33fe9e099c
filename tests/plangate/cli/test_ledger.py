"""The commands, beside a real server that goes on running."""

import json
import sqlite3
import subprocess
from contextlib import closing

import psycopg
import pytest

from tests.audit.marked import MARK, POLICY, marked_plan
from tests.ledger.support import paid_plan
from tests.support.databases import postgres_template
from tests.support.server import PLANGATE
from tests.support.services import until

pytestmark = pytest.mark.slow


def offline(tmp_path, content, key):
    """With a data folder that cannot be made and a database that cannot be named."""
    (tmp_path / "export.jsonl").write_text(content)
    env = {"PLANGATE_HOME": str(tmp_path / "export.jsonl" / "home"), "DATABASE_URL": "none"}
    command = [PLANGATE, "verify", tmp_path / "export.jsonl", "--key", key]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_a_rotation_reaches_the_server_and_its_export_verifies_offline(server, tmp_path):
    old = server.call("viewer", "GET", "/ledger/key")["public_key"]
    plan = paid_plan(server)
    server.cli("key", "rotate")
    plan.post("/versions/1/comments", {"text": "Seen"}, 201, "reviewer")
    export = server.send("viewer", "GET", f"/plans/{plan.id}/export").text
    assert len({json.loads(line)["key"] for line in export.splitlines()[:-1]}) == 2
    assert "Gated attempts that ran as approved: 1." in offline(tmp_path, export, old).stdout
    for content, key, message in [
        (export.replace("4200", "42"), old, f"Event 1 of {plan.id}"),
        ("hello", old, "Not a Plangate export"),
        (export, "AAAA", "not an Ed25519 public key"),
    ]:
        done = offline(tmp_path, content, key)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert message in done.stderr
    assert "must consume" not in server.log


def test_the_server_seals_by_itself(server):
    seals = server.home / "seals.jsonl"
    until(lambda: seals.exists() and "system" in seals.read_text())


def test_a_purge_leaves_nothing_in_the_data_folder(server):
    def files_holding_it():
        return [file.name for file in server.home.iterdir() if file.is_file() and MARK.encode() in file.read_bytes()]

    server.apply_policy(**POLICY)
    plan = marked_plan(server)
    server.call("viewer", "GET", "/audit")
    assert files_holding_it() or "DATABASE_URL" in server.env
    server.cli("purge", plan.id)
    assert files_holding_it() == []
    assert MARK not in json.dumps([plan.get(), plan.get("/versions"), plan.get("/diff")])
    assert "intact" in server.cli("verify").stdout
    assert "no plan 'nope'" in server.cli("purge", "nope", status=1).stderr


def test_a_missing_key_stops_a_command_and_is_not_replaced(server):
    key = server.home / "ledger.key"
    aside = key.rename(server.home / "aside")
    try:
        assert "is missing" in server.cli("user", "add", "late", "--role", "viewer", status=1).stderr
        assert not key.exists()
    finally:
        aside.rename(key)


@pytest.mark.parametrize("vendor", ["sqlite", "postgresql"])
def test_both_databases_guard_events_after_all_migrations(vendor, new_server, request):
    url = request.getfixturevalue("postgres").new_database(like=postgres_template()) if vendor == "postgresql" else ""
    home = new_server(url)
    home.cli("user", "add", "first", "--role", "admin")
    database = psycopg.connect(url, autocommit=True) if url else sqlite3.connect(home.home / "plangate.sqlite3")
    with closing(database):
        for statement in ("UPDATE ledger_event SET actor = 'someone'", "DELETE FROM ledger_event"):
            with pytest.raises((psycopg.IntegrityError, sqlite3.IntegrityError), match="append-only"):
                database.execute(statement)
