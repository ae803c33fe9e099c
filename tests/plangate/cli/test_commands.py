import json
import re
import socket

import pytest

from tests.support.databases import migrated_postgres
from tests.support.links import use_link
from tests.support.server import Server
from tests.support.services import free_port, until


@pytest.fixture(scope="module")
def fresh(new_server):
    return new_server()


@pytest.fixture(scope="module")
def on_postgres(new_server, postgres):
    return new_server(migrated_postgres())


def one_line(done):
    (line,) = done.stderr.splitlines()
    return line


def test_serve_prints_a_link_until_an_admin_has_signed_in(new_server):
    server = new_server()
    server.start()
    (link,) = re.findall(r"http\S+/accounts/link/\S+", until(lambda: "link" in server.log and server.log))
    assert [use_link(server.http, link).status_code, server.http.get(link).status_code] == [302, 410]
    server.kill()
    server.start()
    until(lambda: server.log.count("is serving") == 2)
    assert (server.log.count("/accounts/link/"), "WARNING" in server.log) == (1, False)


def test_a_person_joins_a_group_until_a_time(fresh):
    fresh.cli("user", "add", "cover", "--role", "reviewer")
    said = fresh.cli("user", "join", "cover", "finance", "--until", "2099-01-15T18:00+08:00").stdout
    assert said == "cover is in finance until 2099-01-15 10:00 UTC.\n"
    assert "has passed" in one_line(fresh.cli("user", "join", "cover", "finance", "--until", "2020-01-15", status=1))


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


@pytest.mark.slow
def test_postgresql_is_never_migrated_unasked(fresh, postgres, monkeypatch):
    monkeypatch.setitem(fresh.env, "DATABASE_URL", postgres.new_database())
    assert "plangate migrate" in one_line(fresh.cli("policy", "show", status=1))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "needs a real broker"),
        ("memory://", "needs a real broker"),
        ("redis://:hunter2@127.0.0.1:{closed}/0", "Connection refused"),
        ("redis://:hunter2@127.0.0.1:{redis}/0", "invalid username-password"),
        ("redis://:hunter2/x@127.0.0.1:{redis}/0", "is not the address"),
        ("rediz://:hunter2@127.0.0.1:{redis}/0", "is not the address"),
    ],
)
@pytest.mark.slow
def test_a_worker_needs_a_real_broker(on_postgres, redis, monkeypatch, url, cause):
    redis.client.config_set("requirepass", "another")
    monkeypatch.setitem(on_postgres.env, "CELERY_BROKER_URL", url.format(closed=free_port(), redis=redis.port))
    line = one_line(on_postgres.cli("worker", status=1))
    assert ("CELERY_BROKER_URL" in line, cause in line, "hunter2" in line) == (True, True, False), line


@pytest.mark.slow
def test_redis_needs_its_extra(on_postgres, redis, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['redis'] = None\n")
    monkeypatch.setitem(on_postgres.env, "PYTHONPATH", str(tmp_path))
    monkeypatch.setitem(on_postgres.env, "CELERY_BROKER_URL", redis.url)
    assert "plangate[redis]" in one_line(on_postgres.cli("worker", status=1))


@pytest.mark.parametrize("command", [["worker"], ["serve", "--port", "0"]])
@pytest.mark.slow
def test_a_real_broker_needs_postgresql(tmp_path, redis, command):
    assert "needs PostgreSQL" in one_line(Server(tmp_path, broker_url=redis.url).with_tables().cli(*command, status=1))
