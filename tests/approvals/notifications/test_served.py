"""Notifications in a real server, with its own timers and Celery worker."""

import re
import threading

import httpx
import psycopg
import pytest
from standardwebhooks import Webhook

from tests.approvals.notifications.support import SECRET, Mailbox, events, hook, needs
from tests.support.api import PASSWORD, pay, step
from tests.support.databases import migrated_postgres
from tests.support.services import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def inbox():
    with Mailbox() as box:
        yield box


@pytest.fixture(scope="module")
def server(new_server, inbox):
    env = {
        "EMAIL_URL": f"smtp://127.0.0.1:{inbox.port}",
        "EMAIL_FROM": "Gates <gates@example.com>",
        "HOOK_SECRET": SECRET,
        "PLANGATE_CONCURRENCY": "2",
    }
    return new_server(env=env).populate()


def submit_form(client, path, **fields):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)[1]
    assert client.post(path, data={"csrfmiddlewaretoken": token, **fields}).status_code == 302


def test_a_restart_loses_nothing_and_the_link_decides_nothing(server, inbox, outside):
    server.apply_policy(rules=needs("finance"), notify=[hook(outside, secret="${env.HOOK_SECRET}")])
    outside.answers["/hook"], inbox.refusal = (503, {}), "451 Busy"
    with httpx.Client(base_url=server.public_url, trust_env=False, timeout=60) as person:
        submit_form(person, "/accounts/login/", username="finance-1", password=PASSWORD)
        submit_form(person, "/notifications/", address="finance-1@example.com", topics="opened")
        failed_once = server.submit([pay("a")])
        until(lambda: outside.calls)
        not_yet_gathered = server.submit([pay("a")])
        server.kill()
        outside.answers.clear(), outside.calls.clear()
        inbox.refusal = None
        server.start()

        until(lambda: len(outside.calls) == len(inbox.mails) == 2, 120)
        told = {Webhook(SECRET).verify(call.raw, dict(call.headers))["data"]["plan_id"] for call in outside.calls}
        assert told == {failed_once.id, not_yet_gathered.id}
        assert {mail["From"] for mail in inbox.mails} == {"Gates <gates@example.com>"}
        for mail in inbox.mails:
            for link in re.findall(r"http://\S+", mail.get_content()):
                assert person.get(link).status_code == 200
        submit_form(person, "/notifications/", address="finance-1@example.com", topics="stuck")
    assert failed_once.gate("a")["decisions"] == not_yet_gathered.gate("a")["decisions"] == []
    assert SECRET not in server.log
    assert outside.url("") not in server.log


def test_a_receiver_that_hangs_holds_up_no_gate_step_timer_or_page(server, outside):
    release = threading.Event()
    outside.answers["/hook"] = lambda call: release.wait() and (200, {})
    server.apply_policy(
        tools={"work": outside.tool("/work")},
        rules=[{"id": "brief", "tool": "put", "require": {"expires": 1}}],
        notify=[hook(outside)],
    )
    try:
        for _ in range(4):
            server.submit([pay("a")])
        until(lambda: outside.calls)
        plan = server.submit([pay("gated"), step("run", "work"), step("lapses", "put")])
        plan.decide(plan.gate("gated"))
        until(lambda: plan.states() == {"gated": "ready", "run": "succeeded", "lapses": "failed"})
        assert server.http.get("/accounts/login/").status_code == 200
        assert len(outside.calls_to("/hook")) == 1, "all of that happened while the first call still hung"
    finally:
        release.set()
    until(lambda: len(events(outside)) >= 5, 60)


def test_several_workers_and_timers_send_each_message_once(new_server, postgres, outside):
    database_url = migrated_postgres()
    first = new_server(database_url).populate()
    second = new_server(database_url, env={"PLANGATE_HOME": str(first.home)})
    second.start()
    first.apply_policy(notify=[hook(outside)])
    plans = [first.submit([pay("a", 1), pay("b", 2)]) for _ in range(30)]
    unfinished = """SELECT 1 FROM approvals_notice WHERE batch_id IS NULL
                    UNION SELECT 1 FROM approvals_delivery WHERE state <> 'sent'"""
    with psycopg.connect(database_url, autocommit=True) as database:
        until(lambda: not database.execute(unfinished).fetchall(), 120)
    assert sorted(call.args["data"]["plan_id"] for call in outside.calls) == sorted(plan.id for plan in plans)
    assert "Traceback" not in first.log + second.log
