"""Passkeys on a real server: its address, its commands, races, a restart and a restore."""

import copy
import os
import subprocess
import sys
from functools import partial

import pytest

from tests.plangate.monitoring.test_doctor import doctor
from tests.plangate.server.test_races import race
from tests.support.api import PlanDriver
from tests.support.pages import page_of, payment
from tests.support.passkeys import Holder, Remote, remote_holder, rule

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ada(server):
    server.apply_policy(rules=[rule()])
    return remote_holder(server, "finance-1")


def form_for(person, gate):
    path = page_of(gate, "decide/")
    return partial(person.post, path, person.touch(path, {"sign": "approve", "digest": gate["digest"]}))


def test_the_default_start_has_a_host_name_and_still_answers_at_its_ip_address(server):
    assert server.cli("user", "link", "viewer").stdout.startswith(f"http://localhost:{server.port}/")
    assert f"They work at http://localhost:{server.port}" in doctor(server)
    assert server.url.startswith("http://127.0.0.1:")
    assert server.call("agent", "GET", "/tools")


def test_doctor_says_when_an_address_cannot_have_passkeys(server, ada, monkeypatch):
    monkeypatch.setitem(server.env, "PLANGATE_URL", "https://moved.example")
    assert "made for another host name" in doctor(server)
    monkeypatch.setitem(server.env, "PLANGATE_URL", "https://192.0.2.7")
    assert "nobody can approve under the rule 'large'" in doctor(server, "passkeys")


def test_a_challenge_outlasts_a_restart_and_decides_once_however_often_it_is_sent(server, ada):
    plan, gate = payment(server, 9000)
    send = form_for(ada, gate)
    server.kill()
    server.start()
    assert {302} <= {answer.status_code for answer in race(*[send] * 4)} <= {302, 422}
    assert len(plan.events("gate.decided")) == 1
    assert plan.claim()


def test_no_approval_outlasts_the_removal_that_it_raced_with(server, ada):
    for name in ("reviewer", "finance-2"):
        person, (plan, gate) = remote_holder(server, name), payment(server, 9000)
        pk = len(server.cli("passkey", "export").stdout.splitlines())
        race(form_for(person, gate), partial(person.post, f"/accounts/passkeys/{pk}/remove/"))
        assert person.device.code not in server.cli("passkey", "list").stdout
        assert plan.claim() is None


def test_keys_survive_a_restore_and_a_call_that_may_have_run_since_is_signed_again(server, ada, target, tmp_path):
    plan, gate = payment(server, 9000)
    ada.decide(gate)
    (tmp_path / "people").write_text(server.cli("passkey", "export").stdout)
    server.cli("backup", tmp_path / "backup.zip")
    target.cli("restore", tmp_path / "backup.zip")
    target.tokens = {name: target.cli("user", "token", name).stdout.strip() for name in ("agent", "viewer", "reviewer")}
    target.start()
    restored = PlanDriver(target, plan.id, "agent")
    restored.post("/resume", who="reviewer")
    assert restored.claim() is None
    device = copy.copy(ada.device)
    device.origin = f"http://localhost:{target.port}"
    Holder(Remote(target, "finance-1", by_link=True), device).decide(restored.gate("pay"))
    restored.run("pay")
    (tmp_path / "export").write_text(target.cli("export", plan.id).stdout)
    key = target.call("viewer", "GET", "/ledger/key")["public_key"]
    account = target.cli("verify", tmp_path / "export", "--key", key, "--people", tmp_path / "people").stdout
    assert f"finance-1 with the passkey {ada.device.code}" in account
    assert "has no passkey" in target.cli("passkey", "remove", "admin", ada.device.code, status=1).stderr
    assert "is removed" in target.cli("passkey", "remove", "finance-1", ada.device.code).stdout


@pytest.mark.once
def test_the_library_is_not_imported_until_a_passkey_is_used():
    code = (
        "import sys, plangate.asgi, plangate.urls, plans.core.verify.allowed_calls; sys.exit('webauthn' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"DJANGO_SETTINGS_MODULE": "plangate.settings"}, check=True
    )
