import json
import shutil
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from plangate.schema import OWN_APPS
from tests.plangate.backup.support import altered, members, unused
from tests.support.api import PlanDriver, pay, step
from tests.support.server import ROOT
from tests.support.services import free_port

pytestmark = [pytest.mark.slow, pytest.mark.long]

AWKWARD = {"big": 2**200 + 1, "whole": 1.0, "small": 1e-300, "text": "nul \0, line \u2028, 🧾", "z": {"b": 1, "a": 2}}
UNDO = {"tool": "write", "args": {"undo": True}}


@pytest.fixture(scope="module")
def source(new_server, tmp_path_factory):
    """A backup with a plan in each condition that a restore must think about."""
    server = new_server().populate()
    server.apply_policy(tools={"write": {"risk": "write", "cost": 0.123456789}})
    done = server.submit([step("a", "write", args=AWKWARD)], plan_id="done")
    done.run("a", AWKWARD)
    server.submit([pay("a")], plan_id="gated")
    approved = server.submit([pay("a")], plan_id="approved")
    approved.decide(approved.gate("a"))
    undoing = server.submit([step("a", "write", compensate=UNDO), step("b", after=["a"])], plan_id="undoing")
    undoing.run("a")
    undoing.post("/cancel")
    undoing.decide(undoing.gate("a:undo"))
    purged = server.submit([pay("a")], plan_id="purged")
    last_gate = purged.gate("a")["id"]
    purged.post("/cancel")
    server.cli("purge", "purged", "--no-rewrite")
    server.cli("key", "rotate")
    server.cli("seal")
    link = server.cli("user", "link", "viewer").stdout.strip().removeprefix(server.public_url)
    server.cli("backup", backup := tmp_path_factory.mktemp("backups") / "one.zip")
    return SimpleNamespace(server=server, backup=backup, link=link, last_gate=last_gate)


def started(target, source):
    target.tokens = source.server.tokens
    target.start()
    return lambda id: PlanDriver(target, id, "agent")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "lock"}


def test_a_move_keeps_every_row_and_plans_carry_on(source, target, tmp_path):
    assert "The ledger is intact" in target.cli("restore", source.backup, "--source-stopped").stdout
    target.cli("backup", tmp_path / "again.zip")
    before, after = members(source.backup), members(tmp_path / "again.zip")
    assert [name for name in before if not after[name].startswith(before[name])] == [
        "tables/ledger_stream.jsonl",
        "manifest.json",
    ]

    plan = started(target, source)
    assert plan("done").step("a")["output"] == AWKWARD
    assert plan("done").get()["cost"]["spent"] == 0.123456789
    plan("gated").decide(plan("gated").gate("a"))
    for id in ("gated", "approved"):
        plan(id).run("a")
        assert plan(id).state == "succeeded"
    assert plan("undoing").claim("a:undo")
    assert target.submit([pay("a")]).gate("a")["id"] == source.last_gate + 1
    target.cli("verify")


def test_nothing_that_may_have_run_since_starts_without_a_person(source, target):
    later = source.server.submit([step("a")]).claim()
    assert "Plans held: 3." in target.cli("restore", source.backup).stdout
    plan = started(target, source)
    assert target.send("agent", "GET", "/plans").status_code == 401
    target.tokens = {name: target.cli("user", "token", name).stdout.strip() for name in ("agent", "viewer", "reviewer")}
    approved, undoing = plan("approved"), plan("undoing")
    assert (approved.state, approved.claim(), undoing.claim()) == ("paused", None, None)
    assert "Restored from a backup" in approved.events("plan.pause_set")[0]["data"]["reason"]
    approved.post("/pause")
    approved.post("/resume", status=403)
    assert target.http.get(source.link).status_code == 410

    approved.post("/resume", who="reviewer")
    claim = approved.claim()
    approved.finish(later, expect=404)
    approved.finish(claim)
    undoing.decide(undoing.gate("a:undo"))
    undoing.run("a:undo")
    target.cli("verify")


def test_a_backup_is_private_and_never_overwritten(source):
    before = source.backup.read_bytes()
    assert "exists" in source.server.cli("backup", source.backup, status=1).stderr
    assert (source.backup.stat().st_mode & 0o777, source.backup.read_bytes()) == (0o600, before)


def test_an_installation_that_does_not_exist_is_not_backed_up(embedded, tmp_path):
    assert "nothing to back up" in embedded.cli("backup", tmp_path / "b.zip", status=1).stderr
    assert not (tmp_path / "b.zip").exists()


def test_a_backup_made_while_plans_run_and_are_sealed_verifies(source, embedded, tmp_path):
    server, stop = source.server, threading.Event()

    def repeat(work):
        while not stop.is_set():
            work()

    jobs = lambda: server.submit([step("a", "write")]).run("a"), lambda: server.cli("seal")
    threads = [threading.Thread(target=repeat, args=[job]) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        server.cli("backup", tmp_path / "busy.zip")
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert "The ledger is intact" in embedded.cli("restore", tmp_path / "busy.zip").stdout


@pytest.mark.once
def test_a_target_with_data_is_refused_and_one_with_empty_tables_is_not(source, target):
    target.cli("migrate")
    target.cli("restore", source.backup)
    seals = (target.home / "seals.jsonl").read_bytes()
    assert "already holds data" in target.cli("restore", source.backup, status=1).stderr
    assert (target.home / "seals.jsonl").read_bytes() == seals
    target.cli("verify")


@pytest.mark.once
def test_a_restore_that_fails_at_the_last_leaves_nothing(source, target, tmp_path):
    def forge(files, manifest):
        files["tables/ledger_eventdata.jsonl"] = files["tables/ledger_eventdata.jsonl"].replace(b"Checked", b"Changed")

    forged = altered(source.backup, tmp_path / "forged.zip", forge)
    (target.home / "secret.key").write_text("mine")
    assert "ledger does not verify" in target.cli("restore", forged, status=1).stderr
    assert {name: text for name, text in contents(target.home).items() if "sqlite" not in name} == {
        "secret.key": b"mine"
    }
    target.cli("restore", forged, "--no-verify")
    target.cli("verify", status=1)


FAULTS = {
    "is missing": lambda files, manifest: files.pop("tables/plans_gate.jsonl"),
    "should have": lambda files, manifest: files.update({"tables/plans_decision.jsonl": b""}),
    "cannot be loaded": lambda files, manifest: files.update({"tables/plans_gate.jsonl": b"[1]\n"}),
    "Plangate 9.0 made": lambda files, manifest: manifest.update(format=2, release="9.0", tables=None),
    "this release is older": lambda files, manifest: manifest["migrations"].update(plans="0999_later"),
}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.once
def test_a_backup_that_will_not_do_is_refused_with_the_cause(source, embedded, tmp_path, cause):
    refusal = embedded.cli("restore", altered(source.backup, tmp_path / "bad.zip", FAULTS[cause]), status=1)
    (line,) = refusal.stderr.splitlines()
    assert cause in line
    assert not (embedded.home / "ledger.key").exists()


@pytest.mark.parametrize("damage", [lambda b: b[:-100], lambda b: b[:5000] + bytes(50) + b[5050:], lambda b: b"text"])
@pytest.mark.once
def test_a_damaged_file_is_refused_before_the_database_is_opened(source, embedded, tmp_path, damage):
    (tmp_path / "bad.zip").write_bytes(damage(source.backup.read_bytes()))
    assert "is damaged" in embedded.cli("restore", tmp_path / "bad.zip", status=1).stderr
    assert list(contents(embedded.home)) == ["secret.key"]


@pytest.mark.once
def test_another_ledgers_key_is_never_replaced(source, embedded):
    key = embedded.with_tables().cli("key", "show").stdout
    assert "another ledger" in embedded.cli("restore", source.backup, status=1).stderr
    assert embedded.cli("key", "show").stdout == key


def test_a_data_folder_that_outlived_its_database_keeps_its_later_key_and_seals(embedded, postgres, tmp_path):
    embedded.with_tables().cli("user", "add", "early", "--role", "agent")
    embedded.cli("backup", tmp_path / "old.zip")
    embedded.cli("key", "rotate")
    embedded.cli("seal")
    before = contents(embedded.home)
    with unused(embedded.home, postgres.new_database()) as moved:
        assert "the source ran on" in moved.cli("restore", tmp_path / "old.zip", "--source-stopped", status=1).stderr
        assert contents(moved.home) == before
        moved.cli("restore", tmp_path / "old.zip")
        moved.cli("verify")
    (kept,) = embedded.home.glob("seals-before-*")
    assert (kept.read_bytes(), contents(embedded.home)["ledger.key"]) == (before["seals.jsonl"], before["ledger.key"])


@pytest.mark.once
def test_single_sign_on_may_be_on_at_one_end_only(source, embedded, tmp_path):
    provider = {"ISSUER": f"http://127.0.0.1:{free_port()}", "CLIENT_ID": "a", "CLIENT_SECRET": "b", "ROLES": "a=admin"}
    with unused(tmp_path / "sso", env={f"PLANGATE_OIDC_{name}": value for name, value in provider.items()}) as sso:
        sso.cli("restore", source.backup)
        sso.cli("backup", tmp_path / "sso.zip")
    assert "The ledger is intact" in embedded.cli("restore", tmp_path / "sso.zip").stdout


LATER_MIGRATION = """
from django.db import migrations, models

def shout(apps, editor):
    apps.get_model("plans", "Plan").objects.update(goal=models.functions.Upper("goal"))

class Migration(migrations.Migration):
    dependencies = [("plans", "{last}")]
    operations = [
        migrations.AddField("plan", "tenant", models.IntegerField(null=True)),
        migrations.RemoveField("gate", "critical"),
        migrations.RunPython(shout),
    ]
"""


@pytest.mark.once
def test_a_later_release_migrates_the_rows_forward_and_this_one_then_refuses_them(source, target, tmp_path):
    def later(*words):
        command = [sys.executable, "-c", "from plangate.cli import main; main()", *words]
        subprocess.run(command, cwd=tmp_path / "later", env=target.env, check=True)

    for name in (*OWN_APPS, "audit", "templates", "static"):
        shutil.copytree(ROOT / name, tmp_path / "later" / name)
    last = json.loads(members(source.backup)["manifest.json"])["migrations"]["plans"]
    (tmp_path / "later/plans/migrations/0999_later.py").write_text(LATER_MIGRATION.format(last=last))
    later("restore", source.backup, "--source-stopped")
    later("backup", tmp_path / "later.zip")
    assert b"A GOAL" in members(tmp_path / "later.zip")["tables/plans_plan.jsonl"]
    assert "A later release" in target.cli("verify", status=1).stderr


def test_a_halt_from_the_command_line_is_moved_with_the_rest(new_server, target, tmp_path):
    server = new_server().populate()
    server.submit([step("a")], plan_id="held")
    server.cli("halt", "set", status=2)
    server.cli("halt", "set", "agent", "--reason", "It loops")
    server.cli("backup", tmp_path / "halted.zip")
    target.cli("restore", tmp_path / "halted.zip", "--source-stopped")
    plan = started(target, SimpleNamespace(server=server))("held")
    assert "It loops" in target.cli("halt", "list").stdout
    assert plan.claim() is None
    target.call("reviewer", "POST", "/halts/lift", {"agent": "agent"}, 403)
    target.cli("halt", "lift", "agent")
    assert plan.claim()
