import json
import re
import socket

import pytest

from tests.support.services import until


@pytest.fixture(scope="module")
def fresh(new_server):
    return new_server()


def one_line(done):
    (line,) = done.stderr.splitlines()
    return line


def test_serve_prints_a_link_until_an_admin_has_signed_in(new_server):
    server = new_server()
    server.start()
    (link,) = re.findall(r"http\S+/accounts/link/\S+", until(lambda: "link" in server.log and server.log))
    assert [server.http.get(link).status_code for _ in range(2)] == [302, 410]
    server.kill()
    server.start()
    until(lambda: server.log.count("is serving") == 2)
    assert (server.log.count("/accounts/link/"), "WARNING" in server.log) == (1, False)


def test_a_bad_policy_is_refused_with_its_line_and_the_one_in_force_stays(fresh, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("# Ours\nreview: never\n")
    fresh.cli("policy", "apply", policy)
    policy.write_text("review: always\nself_aproval: allow\n")
    assert re.search("line 2.*'self_approval'", fresh.cli("policy", "apply", policy, status=1).stderr)
    assert fresh.cli("policy", "show").stdout == "# Ours\nreview: never\n"


def test_validate_exits_1_on_an_invalid_plan(fresh, tmp_path):
    (plan := tmp_path / "plan.yaml").write_text("goal: A goal\nsteps:\n  - {id: a, estimate: 2m}\n")
    assert json.loads(fresh.cli("validate", plan, "--json").stdout)["critical_path"]["seconds"] == 120
    plan.write_text("goal: A goal\nsteps:\n  - {id: a, depends_on: b}\n")
    assert "error unknown_reference: line 3" in fresh.cli("validate", plan, status=1).stdout
    assert json.loads(fresh.cli("schema").stdout)["required"] == ["goal", "steps"]


def test_a_port_in_use_gets_one_line(fresh):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in one_line(fresh.cli("serve", "--port", str(taken.getsockname()[1]), status=1))


def test_an_unwritable_folder_gets_one_line(fresh, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setitem(fresh.env, "PLANGATE_HOME", str(tmp_path / "file" / "home"))
    assert "cannot be written" in one_line(fresh.cli("serve", "--port", "0", status=1))


def test_a_module_that_hides_ours_gets_one_line(fresh, tmp_path, monkeypatch):
    (tmp_path / "ledger.py").touch()
    monkeypatch.setitem(fresh.env, "PYTHONPATH", str(tmp_path))
    assert "hides Plangate's own 'ledger'" in one_line(fresh.cli("schema", status=1))


def test_postgresql_is_never_migrated_unasked(fresh, postgres, monkeypatch):
    monkeypatch.setitem(fresh.env, "DATABASE_URL", postgres.new_database())
    assert "plangate migrate" in one_line(fresh.cli("policy", "show", status=1))


def test_a_worker_needs_a_real_broker(fresh):
    assert "CELERY_BROKER_URL" in one_line(fresh.cli("worker", status=1))
