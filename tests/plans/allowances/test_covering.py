"""Which calls an allowance covers, and what it takes from it."""

import pytest

from accounts.models import User
from tests.support.allowances import MOST, SMALL, ask, grant, let_through, payments, rule, terms, tools, use_of, why_not
from tests.support.api import pay, step


def test_waiting_calls_inside_the_bounds_run_and_the_odd_one_says_why_not(api):
    plan = payments(api, 4.99, 499, 5.99)
    own, gate = plan.gate("s0"), ask(plan)
    assert (gate["kind"], gate["allowance"]["state"], plan.claim()) == ("allowance", "asked", None)
    plan.decide(gate)
    assert let_through(plan) == [4.99, 5.99]
    assert why_not(plan, "s1") == [("bound", "amount")]
    assert "“amount” is outside its bound" in str(plan.step("s1"))
    story = [(e["type"], e["data"].get("gate")) for e in plan.events() if e["step"] == "s0"]
    assert story.index(("gate.void", own["id"])) < story.index(("attempt.started", None))
    started = plan.events("attempt.started")[0]["data"]
    assert (started["allowance"], started["allowed_by"]) == (gate["id"], ["reviewer"])


def test_a_call_that_comes_later_opens_no_gate(api):
    plan = payments(api)
    grant(plan)
    question = {"plan_id": plan.id, "tool": "pay", "call_id": "1", "args": {"amount": 5}}
    assert api.call("agent", "POST", "/calls", question)["state"] == "run"
    assert [event["data"]["kind"] for event in plan.events("gate.opened")] == ["allowance"]
    assert payments(api, 5).claim() is None


def test_a_covered_call_is_taken_over_when_its_asker_comes_back_under_another_id(api):
    plan = payments(api)
    question = {"plan_id": plan.id, "tool": "pay", "args": {"amount": 5}}
    first = api.call("agent", "POST", "/calls", question | {"call_id": "1"})
    grant(plan)
    second = api.call("agent", "POST", "/calls", question | {"call_id": "2"})
    assert (second["state"], second["step_id"]) == ("run", first["step_id"])


@pytest.mark.parametrize(
    ("args", "why"),
    [
        ({"amount": 5, "to": "x"}, ("unbound", "to")),
        ({"amount": 5, "currency": "EUR"}, ("bound", "currency")),
        ({"amount": -1}, ("bound", "amount")),
    ],
)
def test_every_argument_is_held_to_its_bound(api, args, why):
    plan = api.submit([step("a", "pay", args=args)])
    grant(plan)
    assert why_not(plan, "a") == [why]


def test_when_it_is_used_up_the_rest_go_back_to_people(api):
    plan = payments(api, 1, 2, 3, 4)
    gate = grant(plan, max_calls=2)
    plan.claim("s0"), plan.claim("s1")
    assert (why_not(plan, "s2"), why_not(plan, "s3")) == ([("max_calls", "")],) * 2
    use = use_of(plan, gate)
    assert use.pop("used_at")
    assert use == {"state": "used_up", "calls": 2, "calls_left": 0, "totals": {}, "totals_left": {}}
    plan.decide(gate, who="admin", status=409)


def test_a_total_ignores_signs_and_is_exact(api):
    plan = payments(api, 0.1, -0.2, 0.25, 0.05)
    gate = grant(plan, args=SMALL | {"amount": {"min": -1, "max": 1}}, max_total={"amount": 0.35})
    plan.run("s0"), plan.run("s1")
    assert why_not(plan, "s2") == [("max_total", "amount")]
    assert let_through(plan) == [0.05]
    assert use_of(plan, gate)["totals_left"] == {"amount": 0}


def test_a_call_and_its_retries_draw_once_and_nothing_is_given_back(api):
    plan = api.submit([pay("a", 5, budget={"max_attempts": 2}, on_failure="continue"), pay("b", 6)], open=True)
    gate = grant(plan, max_calls=1)
    plan.fail(plan.claim("a"), "retryable")
    api.wait(5)
    plan.fail(plan.claim("a"))
    assert (use_of(plan, gate)["calls"], plan.claim("b")) == (1, None)


def test_a_retry_needs_people_once_it_is_revoked(api):
    plan = api.submit([pay("a", budget={"max_attempts": 2})])
    gate = grant(plan)
    plan.fail(plan.claim("a"), "retryable")
    plan.revoke(gate)
    api.wait(5)
    assert why_not(plan, "a") == [("ended", "")]


def test_a_step_that_a_replan_runs_again_draws_again(api):
    plan = payments(api, 5)
    gate = grant(plan, max_calls=2)
    plan.fail(plan.claim("s0"))
    plan.replan()
    plan.run("s0")
    assert use_of(plan, gate)["calls"] == 2


def test_a_call_that_a_person_approved_draws_nothing(api):
    plan = payments(api, 5, 6)
    plan.decide(plan.gate("s0"), allow=[terms()])
    assert let_through(plan) == [5, 6]
    assert [each["allowance"]["calls"] for each in plan.get("/allowances")["items"]] == [1]


def test_a_rule_takes_an_allowance_only_if_it_says_so(api):
    api.apply_policy(tools=tools(), rules=[rule(group="finance")])
    plan = payments(api, 5, 30)
    grant(plan, "finance-1")
    assert why_not(plan, "s1") == [("rule", "large")]
    api.apply_policy(tools=tools(), rules=[rule(group="finance", allowances=True)])
    assert let_through(plan) == [5, 30]


def test_authority_is_counted_at_each_claim(api):
    api.apply_policy(tools=tools(), rules=[rule(group="finance", quorum=2, allowances=True)])
    plan = payments(api, 30, 31)
    gate = grant(plan)
    plan.decide(gate, who="finance-1")
    assert why_not(plan, "s0") == [("authority", "")]
    plan.decide(gate, who="finance-2")
    plan.run("s0")
    User.objects.filter(name="finance-2").update(permanent_groups=[])
    assert (plan.claim("s1"), why_not(plan, "s1")) == (None, [("authority", "")])


def test_two_people_who_allow_the_same_make_one_quorum(api):
    api.apply_policy(tools=tools(), rules=[rule(group="finance", quorum=2, allowances=True)])
    plan = payments(api, 30, 31)
    for who in ("finance-1", "finance-2"):
        plan.decide(plan.gate("s0"), who=who, allow=[terms()])
    assert let_through(plan) == [30, 31]


def test_calls_go_back_to_people_when_its_approver_leaves(api):
    plan = payments(api, 5)
    grant(plan)
    api.call("admin", "PATCH", "/users/reviewer", {"active": False})
    api.wait(1)
    assert why_not(plan, "s0") == [("authority", "")]


def test_it_lends_nothing_to_what_its_approver_wrote(api):
    plan = payments(api)
    grant(plan)
    plan.replan({"op": "insert", "step": pay("own")}, who="reviewer")
    assert why_not(plan, "own") == [("authority", "")]


def test_it_meets_the_review_of_an_agents_calls(api):
    api.apply_policy(tools={"write": {"risk": "write", "allowances": MOST}})
    question = {"plan_id": "run", "tool": "write", "call_id": "1"}
    gate = api.call("careful", "POST", "/calls", question)["gate"]
    body = {"decision": "approve", "digest": gate["digest"], "allow": [terms(tool="write", args={"n": {"any": True}})]}
    api.call("reviewer", "POST", f"/gates/{gate['id']}/decisions", body)
    assert api.call("careful", "POST", "/calls", question | {"call_id": "2", "args": {"n": 2}})["state"] == "run"


def test_it_lifts_no_deny_no_approval_dependency_and_no_flag(api):
    api.apply_policy(tools=tools(), rules=[{"id": "no", "tool": "pay", "when": "args.amount == 13", "deny": "No"}])
    asked = pay("asked", 6, [{"kind": "approval"}])
    plan = api.submit([pay("a"), pay("twin"), asked, pay("denied", "${steps.a.n}", ["a"], on_failure="continue")])
    grant(plan)
    plan.run("a", {"n": 13})
    assert (why_not(plan, "twin"), why_not(plan, "asked")) == ([("flag", "")], [("approval", "")])
    assert plan.failure("denied") == "policy_denied"


@pytest.mark.parametrize(("act", "code"), [("revoke", "flag"), ("reject", "flag"), ("edit", "edited")])
def test_it_never_covers_a_call_that_a_person_stopped_or_changed(api, act, code):
    plan = payments(api, 5)
    gate = plan.gate("s0")
    if act == "edit":
        plan.edit(gate, {"amount": 6})
    else:
        plan.revoke(gate) if act == "revoke" else plan.decide(gate, "reject")
        plan.replan({"op": "cancel", "id": "s0"}, {"op": "insert", "step": pay("renamed")})
    grant(plan, "admin")
    assert why_not(plan, "s0" if act == "edit" else "renamed") == [(code, "")]


@pytest.mark.parametrize(("who", "is_sent_again"), [("finance-2", True), ("reviewer", False)])
def test_a_word_that_it_did_not_happen_sends_it_again_only_with_authority(api, who, is_sent_again):
    api.apply_policy(tools=tools(), rules=[rule(group="finance", allowances=True)])
    plan = api.submit([pay("a", 30, budget={"max_attempts": 2})])
    grant(plan, "finance-1")
    plan.fail(plan.claim("a"), "unknown")
    plan.decide(plan.gate("a", "in_doubt"), "reject", who)
    api.wait(5)
    assert bool(plan.claim("a")) == is_sent_again


def test_a_secret_has_only_the_bound_any(api):
    api.apply_policy(tools={"login": {"risk": "high", "secret": ["password"], "allowances": MOST}})
    plan = api.submit([step("a", "login", args={"password": "hunter2-hunter2"})])
    refusal = ask(plan, 422, tool="login", args={"password": {"equals": "hunter2-hunter2"}})
    assert (refusal["code"], "hunter2" in str(plan.events())) == ("allowance_not_permitted", False)
    grant(plan, tool="login", args={"password": {"any": True}})
    assert plan.claim("a")["args"] == {"password": "hunter2-hunter2"}
