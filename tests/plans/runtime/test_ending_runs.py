"""A run is never stuck for ever, and its record says how it ended."""

from datetime import timedelta

from django.db import OperationalError
from django.test import Client
from django.utils import timezone

from accounts.models import SentForm
from audit.purge import purge_older
from plangate.monitoring import health
from plans.models import Plan
from tests.support.api import PlanDriver, pay, step
from tests.support.pages import words

DAY = 86400


def ask(api, call_id, tool="read", run="run", status=200):
    return api.call(
        "agent", "POST", "/calls", {"plan_id": run, "call_id": call_id, "tool": tool, "args": {"amount": 9}}, status
    )


def make(api, call_id, run="run"):
    api.call("agent", "POST", f"/attempts/{ask(api, call_id, run=run)['attempt_id']}/result", {"status": "succeeded"})
    return PlanDriver(api, run, "agent")


def test_the_asker_hears_a_trigger_which_a_person_can_withdraw(api):
    run = make(api, "1")
    raised = run.post(
        "/triggers", {"reason": "new_information", "evidence": "Leave billing alone"}, 201, who="reviewer"
    )
    assert "reviewer says: Leave billing alone" in ask(api, "2")["why"]
    path = f"/triggers/{raised['id']}/withdraw"
    run.post(path, {}, 403)
    browser = api.signed_in("finance-1")
    assert "Withdraw the trigger" in words(browser.get("/plans/run/"))
    browser.post(f"/plans/run{path}/")
    assert ask(api, "2")["state"] == "run"
    assert run.post(path, {}, who="reviewer")["withdrawn"]
    assert [event["actor"] for event in run.events("trigger.withdrawn")] == ["finance-1"]


def test_only_a_version_resolves_what_the_runtime_raised(api):
    plan = api.submit([step("a")])
    plan.fail(plan.claim("a"))
    plan.post(f"/triggers/{plan.get()['triggers'][0]['id']}/withdraw", {}, 403, who="admin")


def test_a_run_in_which_no_call_was_made_has_not_succeeded(api):
    run = PlanDriver(api, "run", "agent")
    run.decide(ask(api, "1", "pay")["gate"], "reject")
    run.post("/close")
    make(api, "1", "other").post("/close")
    assert dict(Plan.objects.values_list("plan_id", "state")) == {"run": "cancelled", "other": "succeeded"}


def test_what_a_person_does_is_recorded_with_how_they_came(api):
    plan = api.submit([pay("p", 9)])
    api.call(
        "reviewer",
        "POST",
        f"/gates/{(gate := plan.gate('p'))['id']}/edit",
        {"digest": gate["digest"], "args": {"amount": 8}},
        201,
    )
    api.signed_in("reviewer").post(f"/gates/{plan.gate('p')['id']}/revoke/", {"comment": "No"})
    assert [event["data"]["via"] for event in plan.events("gate.void")] == ["token", "page"]


def test_purging_by_age_takes_quiet_runs_and_leaves_what_is_in_use(api):
    make(api, "1", "quiet"), make(api, "1", "held").post("/pause", {}, who="reviewer"), make(api, "1", "resumed")
    ask(api, "1", "pay", "asking")
    unfinished, ended = api.submit([step("a")]), api.submit([step("a")])
    ended.run("a")
    api.wait(3 * DAY)
    make(api, "2", "resumed")
    found = {plan.plan_id: why_left for plan, why_left in purge_older(timezone.now() - timedelta(days=2))}
    assert {id for id, why_left in found.items() if why_left is None} == {"quiet", "held", ended.id}
    assert not {"resumed", unfinished.id} & found.keys()
    assert found["asking"]
    assert ask(api, "1", run="quiet", status=409)["code"] == "plan_purged"


def test_the_health_check_fails_while_no_write_succeeds(api, monkeypatch):
    def full(*_, **__):
        raise OperationalError("database or disk is full")

    assert Client().get("/healthz").status_code == 200
    health._write.cache_clear()
    monkeypatch.setattr(SentForm, "save", full)
    assert Client().get("/healthz").status_code == 503
