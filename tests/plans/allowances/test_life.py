"""Asking for an allowance, deciding on it, and the ways in which it ends."""

import pytest
from django.utils import timezone

from audit.purge import purge
from plans.models import Allowance, Plan
from plans.runtime.actions.restore_backup import hold_unfinished
from tests.support.allowances import SMALL, ask, grant, let_through, payments, terms, tools, use_of
from tests.support.api import pay


@pytest.mark.parametrize("fields", [{"tool": "write"}, {"tool": "nothing"}, {"max_calls": 201}, {"expires": "9h"}])
def test_the_policy_sets_the_most(api, fields):
    assert ask(payments(api), 422, **fields)["code"] == "allowance_not_permitted"


@pytest.mark.parametrize(
    "fields",
    [
        {"args": {"amount": 5}},
        {"args": {"amount": {"max": 5, "equals": 5}}},
        {"max_total": {"fee": 5}},
        {"max_total": {"amount": 0}},
        {"max_calls": 0},
        {"delegable": True},
    ],
)
def test_bad_terms_are_refused(api, fields):
    plan = payments(api)
    assert ask(plan, 422, **fields)["message"]
    assert plan.gates() == []


def test_who_may_ask_and_decide(api):
    plan = payments(api, 5)
    plan.post("/allowances", terms(), 403, "viewer")
    plan.post("/allowances", terms(), 404, "careful")
    gate = ask(plan)
    assert ask(plan)["id"] == gate["id"]
    plan.decide(gate, who="agent", status=403)
    plan.decide(gate | {"digest": "0"}, status=409)
    plan.decide(plan.gate("s0"), "reject", allow=[terms()], status=422)
    plan.decide(plan.gate("s0"), allow=[terms(max_calls=999)], status=422)
    assert plan.gate("s0")["decisions"] == []


def test_a_rejected_request_leaves_the_plan_as_it_was(api):
    plan = payments(api, 5)
    assert plan.decide(ask(plan), "reject")["allowance"]["state"] == "rejected"
    assert (plan.triggers(), plan.states()) == ([], {"s0": "waiting_approval"})


def test_an_edit_opens_a_gate_on_the_new_terms(api):
    plan = payments(api, 5, 30)
    asked = ask(plan)
    plan.edit(asked, {"amount": SMALL["amount"]}, status=422)
    plan.edit(asked, {"max_calls": 999}, status=422)
    plan.edit(asked, {"tool": "write"}, status=422)
    new = plan.edit(asked, {"amount": {"max": 10}, "max_calls": 5})
    assert (new["preview"]["args"], new["preview"]["max_calls"]) == (SMALL | {"amount": {"min": 0, "max": 10}}, 5)
    plan.decide(asked, status=409)
    assert plan.claim() is None
    plan.decide(new)
    plan.edit(new, {"max_calls": 6}, status=409)
    assert let_through(plan) == [5]


def test_a_request_made_in_review_counts_once_the_plan_runs(api):
    plan = payments(api, 5, 6, who="careful")
    grant(plan)
    assert plan.claim() is None
    plan.decide(plan.gate(kind="review"))
    assert let_through(plan) == [5, 6]


def test_its_time_counts_from_the_approval_and_ends_without_a_sweep(api):
    plan = payments(api, 5, 6, 7)
    gate = ask(plan)
    api.wait(7200)
    plan.decide(gate)
    api.wait(3500)
    plan.run("s0")
    api.skipped *= 2
    assert plan.claim("s1") is None
    assert plan.decide(gate, who="admin", status=409)["code"] == "gate_closed"
    assert (use_of(plan, gate)["state"], plan.states()["s2"]) == ("expired", "waiting_approval")


ENDINGS = {
    "revoked": lambda api, plan, gate: plan.revoke(gate, "finance-1"),
    "expired": lambda api, plan, gate: api.wait(3601),
    "withdrawn": lambda api, plan, gate: (api.apply_policy(), api.apply_policy(tools=tools()), api.wait(1)),
    "goal_changed": lambda api, plan, gate: plan.replan(plan={"goal": "Another", "steps": [pay("s0")]}),
    "restored": lambda api, plan, gate: hold_unfinished(timezone.now()),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_once_it_has_ended_its_calls_wait_for_people_again(api, ending):
    plan = payments(api, 5)
    gate = grant(plan)
    assert plan.states() == {"s0": "ready"}
    ENDINGS[ending](api, plan, gate)
    assert (use_of(plan, gate)["state"], plan.states()) == (ending, {"s0": "waiting_approval"})
    plan.revoke(gate, status=409)


@pytest.mark.parametrize(
    "changed",
    [
        {"allowances": {"max_calls": 5, "expires": "8h"}},
        {"run": {"python": "json:dumps"}},
        {"secret": ["currency"], "summary": None},
    ],
)
def test_a_policy_that_would_not_grant_it_withdraws_it_even_from_a_quiet_plan(api, changed):
    plan = payments(api)
    gate = grant(plan)
    api.apply_policy(tools=tools(**changed))
    api.wait(1)
    assert use_of(plan, gate)["state"] == "withdrawn"


def test_it_outlives_a_replan_but_not_word_that_the_goal_changed(api):
    plan = payments(api, 5)
    gate = grant(plan)
    plan.replan({"op": "insert", "step": pay("more", 6)})
    assert let_through(plan) == [5, 6]
    plan.post("/triggers", {"reason": "goal_changed", "evidence": "They rang"}, 201)
    assert use_of(plan, gate)["state"] == "goal_changed"


def test_it_ends_with_its_plan_covers_no_undo_and_is_purged(api):
    plan = api.submit([pay("a", compensate={"tool": "pay", "args": {"amount": 1}})], open=True)
    gate, asked = grant(plan), ask(plan, max_calls=3)
    plan.run("a")
    plan.post("/cancel")
    assert [use_of(plan, each)["state"] for each in (gate, asked)] == ["plan_ended"] * 2
    ask(plan, 409)
    (undo,) = plan.gates()
    plan.decide(undo, "reject")
    purge(Plan.objects.get(plan_id=plan.id))
    assert not Allowance.objects.exists()


def test_a_decision_that_is_sent_again_grants_nothing_more(api):
    plan = payments(api, 5)
    gate = plan.gate("s0")
    for _ in range(2):
        plan.decide(gate, allow=[terms()])
    plan.decide(gate, allow=[terms(max_calls=7)], status=409)
    assert len(plan.get("/allowances")["items"]) == 1
