import re
import sqlite3
from contextlib import closing

import pytest

from tests.plangate.backup.support import unused
from tests.plangate.monitoring.pooler import Pooler
from tests.support.api import step
from tests.support.databases import migrated_postgres
from tests.support.server import Server
from tests.support.services import free_port

pytestmark = pytest.mark.slow


def doctor(server, *failed):
    """Its output, once just these checks have failed."""
    done = server.cli("doctor", status=1 if failed else 0)
    assert (re.findall(r"^FAILED +(\w+(?: \w+)?)", done.stdout, re.MULTILINE), done.stderr) == (list(failed), "")
    return done.stdout


@pytest.fixture
def used(embedded):
    embedded.with_tables().cli("user", "add", "ada", "--role", "agent")
    embedded.cli("seal")
    return embedded


def test_a_running_installation_passes(server):
    assert "skipped" not in doctor(server)


def test_it_changes_nothing(used):
    before = {path: path.read_bytes() for path in used.home.iterdir()}
    doctor(used)
    assert {path: path.read_bytes() for path in used.home.iterdir()} == before


def test_it_makes_no_folder_and_no_database(embedded):
    doctor(embedded, "database")
    assert [path.name for path in embedded.home.iterdir()] == ["lock"]
    embedded.env["PLANGATE_HOME"] += "/absent"
    doctor(embedded, "data folder", "database")
    assert not (embedded.home / "absent").exists()


def test_every_fault_is_named_at_once(used):
    http = {"url": "${env.UNSET_URL}", "headers": {"Key": "Bearer ${env.UNSET_KEY} ${env.PLANGATE_HOME}"}}
    runs = {
        "a": {"http": http},
        "b": {"python": "no_such:tool"},
        "c": {"python": "os:sep"},
        "d": {"python": "os:getpid"},
    }
    used.apply_policy(tools={name: {"risk": "read", "run": run} for name, run in runs.items()})
    (used.home / "ledger.key").unlink()
    report = doctor(used, "key", "policy")
    assert re.findall(r"variable (\w+)|The tool (\w)", report) == [
        ("UNSET_URL", ""),
        ("UNSET_KEY", ""),
        ("", "b"),
        ("", "c"),
    ]


def test_a_key_that_is_wrong_or_open_to_all_fails(used, tmp_path):
    (used.home / "ledger.key").chmod(0o644)
    assert "chmod 600" in doctor(used, "key")
    with unused(tmp_path / "other") as other:
        other.with_tables().cli("key", "show")
        (other.home / "ledger.key").replace(used.home / "ledger.key")
    assert "was signed with the key" in doctor(used, "key")


def test_a_database_that_was_rolled_back_fails_its_seals(used):
    earlier = (used.home / "plangate.sqlite3").read_bytes()
    used.cli("user", "add", "bob", "--role", "agent")
    used.cli("seal")
    (used.home / "plangate.sqlite3").write_bytes(earlier)
    assert "rolled back" in doctor(used, "seals")


def test_work_that_nobody_picks_up_fails(embedded):
    embedded.populate().submit([step("a")])
    embedded.kill()
    with closing(sqlite3.connect(embedded.home / "plangate.sqlite3")) as database, database:
        database.execute("UPDATE plans_step SET by_worker = 1")
        database.execute("UPDATE plans_plan SET moved_at = '2020-01-01 00:00:00'")
    assert "Start `plangate serve`" in doctor(embedded, "work")


def test_missing_tables_and_a_missing_worker_fail_until_they_are_there(postgres, redis, tmp_path):
    url = postgres.new_database()
    with unused(tmp_path, url, {"CELERY_BROKER_URL": redis.url}) as bare:
        report = doctor(bare, "migrations", "broker")
    assert "Run `plangate migrate`" in report
    assert "no worker answered" in report
    server = Server(tmp_path, url, broker_url=redis.url)
    try:
        server.start()
        doctor(server)
    finally:
        server.kill()
    assert redis.client.keys("*pong*") == []


@pytest.mark.parametrize("password", ["hunter2", "hunter2%2Fx", "hunter2/x", "hunter2[x"])
def test_no_password_is_printed(embedded, password):
    embedded.env["DATABASE_URL"] = f"postgresql://me:{password}@127.0.0.1:{free_port()}/plangate"
    embedded.env["CELERY_BROKER_URL"] = f"redis://:{password}@127.0.0.1:{free_port()}/0"
    done = embedded.cli("doctor", status=1)
    assert "FAILED" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


def test_a_misspelt_agent_is_a_warning_here_and_when_the_policy_is_applied(used):
    (used.home / "policy.yaml").write_text("review: always\nagents:\n  adda: {capabilities: []}\n")
    warning = "agents.adda: No user is named 'adda', so this entry limits nobody. Did you mean 'ada'?"
    assert f"warning unknown_agent: line 3, {warning}" in used.cli("policy", "apply", used.home / "policy.yaml").stderr
    assert re.search(f"^warning +policy +{re.escape(warning)}", doctor(used), re.MULTILINE)


@pytest.mark.parametrize("swallows", [False, True])
def test_a_pooler_that_swallows_listen_fails(postgres, tmp_path, swallows):
    with Pooler(postgres.port, swallows) as pooler:
        url = migrated_postgres().replace(f":{postgres.port}/", f":{pooler.server_address[1]}/")
        server = Server(tmp_path, f"{url}?sslmode=disable&gssencmode=disable")
        report = doctor(server, *["listen"] * swallows)
        pooler.shutdown()
    assert ("pooler in session mode" in report) == swallows
