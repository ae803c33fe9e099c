import json
import logging

import pytest
from django.db import IntegrityError, transaction

from accounts.models import Token
from ledger.append import record
from plangate.monitoring import logs
from plangate.monitoring.passwords import without_passwords
from tests.support.api import PASSWORD, step
from tests.support.links import use_link
from tests.support.services import until

pytestmark = pytest.mark.slow

MARK = "marked-value"


def lines_of(server):
    return [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]


@pytest.fixture(scope="module")
def talkative(new_server):
    env = {"PLANGATE_LOG_FORMAT": "json", "PLANGATE_LOG_LEVEL": "DEBUG", "PAY_KEY": MARK}
    return new_server(env=env).populate()


def test_no_value_reaches_the_log_of_a_real_server(talkative, outside):
    server, http = talkative, outside.tool("/pay?key=" + MARK, "high", (500, {"echo": MARK}))
    http["run"]["http"]["headers"] = {"Authorization": "Bearer ${env.PAY_KEY}"}
    careless = {"risk": "write", "run": {"python": "tests.plangate.monitoring.tools:careless"}}
    server.apply_policy(tools={"http": http, "careless": careless})
    plan = server.submit([step(tool, tool, args={"card": MARK}) for tool in ("http", "careless")], goal=MARK)
    plan.decide(plan.gate("http"), comment=MARK)
    until(lambda: set(plan.states().values()) == {"in_doubt"})
    link = server.cli("user", "link", "viewer").stdout.strip()
    use_link(server.http, link)
    server.http.get(f"/{MARK}?q={MARK}")
    server.http.get("/healthz", headers={"Host": f"{MARK}.example"})
    server.call("agent", "POST", "/plans", {MARK: MARK}, 422)
    until(lambda: any(line.get("status") == 422 for line in lines_of(server)))

    for secret in (MARK, PASSWORD, link.strip("/").rpartition("/")[2], *server.tokens.values()):
        assert secret not in server.log
    said = {(line["logger"], line["message"]) for line in lines_of(server)}
    assert said >= {
        ("shop", "Charging ..."),
        ("shop", "(text left out)"),
        ("plangate.monitoring.logs", "A thread failed"),
    }


def test_requests_and_events_have_a_line_each(talkative):
    plan = talkative.submit([step("a")])
    plan.run("a")
    events = plan.events()
    route = "/api/v1/plans/<plan_id>/events"
    request = until(lambda: [line for line in lines_of(talkative) if line.get("route") == route])[-1]
    assert (request["method"], request["status"], request["user"]) == ("GET", 200, "viewer")
    assert request["duration_ms"] > 0
    keys = ("seq", "type", "version", "step", "attempt", "actor")
    logged = [line for line in lines_of(talkative) if line.get("plan") == plan.id]
    assert [[line[key] for key in keys] for line in logged] == [[event[key] for key in keys] for event in events]


def test_a_page_names_who_is_signed_in(api, caplog):
    with caplog.at_level(logging.INFO, "plangate.request"):
        api.signed_in("reviewer").get("/plans/?q=private")
    assert " method=GET route=/plans/ status=200 " in logs.Text().format(caplog.records[-1])
    assert caplog.records[-1].fields["user"] == "reviewer"


def test_the_default_is_quiet(server):
    server.submit([step("a")]).run("a")
    assert "plangate." not in server.log


def test_an_event_that_was_rolled_back_is_not_logged(api, caplog, django_capture_on_commit_callbacks):
    with caplog.at_level(logging.INFO, "plangate.event"), django_capture_on_commit_callbacks(execute=True):
        with transaction.atomic():
            record("user.signed_in", "undone")
            transaction.set_rollback(True)
        record("user.signed_in", "kept")
    assert [line.fields["actor"] for line in caplog.records] == ["kept"]


def test_logging_that_is_off_leaves_nothing_to_do_after_a_commit(api, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks() as callbacks:
        record("user.signed_in", "viewer")
    assert callbacks == []


@pytest.mark.parametrize("formatter", [logs.Text, logs.Json])
def test_a_database_error_is_named_and_not_quoted(api, caplog, formatter):
    with pytest.raises(IntegrityError) as raised, transaction.atomic():
        Token.objects.update(hash=MARK)
    logging.getLogger("celery.app.trace").error("%s", raised.value, exc_info=raised.value, extra={"data": MARK})
    line = formatter().format(caplog.records[-1])
    assert MARK not in line
    assert "UniqueViolation" in line or "SQLITE_CONSTRAINT_UNIQUE" in line


@pytest.mark.parametrize(
    ("url", "text", "shown"),
    [
        ("postgresql://me:s3cret@db/x", "me:s3cret@db", "me:***@db"),
        ("postgresql://me:s3%2Fcret@db/x", "s3/cret", "***"),
        ("postgresql://me:s3cret/tail@db/x", "the port 's3cret'", "the port '***'"),
        ("postgresql://db/x?password=s3cret", "s3cret", "***"),
        ("redis://:s3cret@cache:6379/0", "s3cret on cache:6379", "*** on cache:6379"),
        ("postgresql://plangate@db:5432/x", "plangate at db", "plangate at db"),
    ],
)
def test_passwords_are_hidden(monkeypatch, url, text, shown):
    monkeypatch.setenv("DATABASE_URL", url)
    assert without_passwords(text) == shown


def test_a_level_that_does_not_exist_is_refused(new_server):
    refusal = new_server(database_url="", env={"PLANGATE_LOG_LEVEL": "loud"}).cli("migrate", status=1)
    assert "PLANGATE_LOG_LEVEL is 'loud'" in refusal.stderr
