"""A run reads as a story."""

import re
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from audit.models import Measure
from plans.models import Plan
from tests.support.api import PlanDriver, pay, step
from tests.support.pages import page_of, words


def ask(api, call_id, tool="read", plan_id="run", **fields):
    answer = api.call("agent", "POST", "/calls", {"plan_id": plan_id, "call_id": call_id, "tool": tool, **fields})
    if answer["state"] == "run":
        PlanDriver(api, answer["plan_id"], "agent").finish(answer)
    return answer


def story(api):
    """Done, rejected, denied, edited and withdrawn, and then one that waits."""
    api.apply_policy(rules=[{"id": "most", "tool": "pay", "when": "args.amount > 500", "deny": "Too much"}])
    run = PlanDriver(api, "run", "agent")
    ask(api, "1", args={"order": 7}, why="To see the order")
    run.decide(ask(api, "2", "pay", args={"amount": 90})["gate"], "reject", comment="Wrong customer")
    ask(api, "3", "pay", args={"amount": 900})
    edited = ask(api, "4", "pay", args={"amount": 80})["gate"]
    ask(api, "5", "pay", args={"amount": 1})
    api.call("agent", "POST", "/calls/withdraw", {"plan_id": "run", "call_id": "5"})
    run.decide(run.edit(edited, {"amount": 70}), who="finance-1")
    ask(api, "4", "pay", args={"amount": 80})
    return run, ask(api, "6", "pay", args={"amount": 20}, why="The rest of the refund")["gate"]


def test_a_run_opens_on_its_calls_in_order(api):
    story(api)
    page = words(api.signed_in("viewer").get("/plans/run/"))
    told = [
        "1 Call read with order 7 To see the order Done Allowed by the policy",
        "2 Pay 90.00 USD Refused Rejected by reviewer",
        "Wrong customer",
        "3 Pay 900.00",
        "Too much",
        "4 Pay 70.00 USD Done Approved by finance-1 Edited by reviewer",
        "5 Pay 1.00 USD Withdrawn",
        "6 Pay 20.00 USD The rest of the refund Needs approval Waits for a decision",
    ]
    assert re.search(".*".join(map(re.escape, told)), page), page
    assert "2 of 6 done, 2 refused" in page


def test_a_gate_shows_what_led_to_it_and_why(api):
    _, gate = story(api)
    ask(api, "7", why="Something later")
    page = words(api.signed_in("reviewer").get(page_of(gate)))
    assert re.search("The calls that led to it.*order 7.*Rejected by reviewer.*The rest of the refund", page)
    assert "Something later" not in page


def test_an_open_plan_that_the_first_guard_added_its_calls_to_is_migrated_to_a_run(api):
    plan, client = api.submit([pay("first", 90)], open=True), api.signed_in("viewer")
    plan.decide(plan.gate("first"), "reject")
    plan.replan({"op": "cancel", "id": "first"}, {"op": "insert", "step": step("second")})
    plan.run("second")
    plan.replan({"op": "insert", "step": step("third")})
    plan.run("third")
    graph = api.submit([step("a")], open=True)
    graph.replan({"op": "insert", "step": step("b", depends_on=["a"])})
    import_module("plans.migrations.0003_since_0_2_0").store_kinds(apps, None)
    assert dict(Plan.objects.values_list("plan_id", "kind")) == {plan.id: "run", graph.id: "plan"}
    assert "1 Pay 90.00 USD Refused Rejected by reviewer" in words(client.get(f"/plans/{plan.id}/"))
    assert "2 of 3 done, 1 refused" in words(client.get("/plans/"))


def test_an_addition_that_review_sent_back_is_told(api):
    plan = api.submit([step("first")], "careful", open=True)
    plan.decide(plan.gate(kind="review"))
    plan.replan({"op": "insert", "step": step("second", "write")})
    plan.decide(plan.gate(kind="review"), "reject")
    page = words(api.signed_in("viewer").get(f"/plans/{plan.id}/?version=2&tab=steps"))
    assert "second" in page
    assert "v2, rejected" in page


def test_a_quiet_run_and_a_lone_call_in_the_list(api):
    ask(api, "1")
    lone = ask(api, "2", "pay", None, args={"amount": 12})
    PlanDriver(api, lone["plan_id"], "agent").decide(lone["gate"], "reject")
    page = words(api.signed_in("viewer").get("/plans/"))
    assert re.search("Pay 12.00 USD .* Refused .* One call .* Quiet 1 of 1 done .* A run", page), page


@pytest.mark.slow
def test_additions_are_not_versions_and_a_longer_run_takes_no_more_queries(api):
    def queries():
        with CaptureQueriesContext(connection) as made:
            client.get("/plans/run/")
        return len(made)

    client = api.signed_in("reviewer")
    ask(api, "0", "write")
    few = queries()
    for n in range(1, 70):
        ask(api, str(n), "write", args={"n": n})
    assert queries() == few
    assert "41 to 70 of 70" in words(client.get("/plans/run/"))
    for address in ("/plans/run/", "/plans/run/?tab=steps", "/plans/run/history/", "/audit/", "/insights/"):
        assert set(re.findall(r"\bv\d+\b", words(client.get(address)))) <= {"v1"}, address
    assert not Measure.objects.filter(figure="valid").exists()
    assert Measure.objects.exists()
    assert "70 additions" in words(client.get("/plans/run/history/"))
    assert client.get("/plans/run/diff/").text.count('href="?from=') == 6
