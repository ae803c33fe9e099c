from datetime import timedelta

import pytest

from tests.support.api import pay, step

FINANCE = {"group": "finance"}
TWO = {"id": "two", "tool": "pay", "require": {**FINANCE, "quorum": 2}}
TOTAL = {"id": "sum", "tool": "write", "sum": "args.amount", "when": "total > 500", "require": FINANCE}


def credit(id, amount, to="c-1"):
    return step(id, "write", args={"amount": amount, "to": to, "ref": id})


def test_every_requirement_must_be_met_by_different_people(api):
    api.add_user("legal-1", "reviewer", ["legal"])
    api.apply_policy(rules=[TWO])
    plan = api.submit([pay("p", after=[{"kind": "approval", "group": "legal"}])])
    gate = plan.gate("p")
    plan.decide(gate, who="admin", status=403)
    assert [plan.decide(gate, who=who)["state"] for who in ("finance-1", "finance-1", "legal-1")] == ["open"] * 3
    assert plan.step("p")["why"] == "It needs 1 more approval from finance."
    assert plan.decide(gate, who="finance-2")["state"] == "approved"
    assert [plan.events("gate.decided")[0]["data"][key] for key in ("rules", "groups")] == [["two"], ["finance"]]


def test_whoever_submitted_or_wrote_it_cannot_decide_unless_the_policy_allows(api):
    plan = api.submit([pay("p")], who="admin")
    plan.replan({"op": "insert", "step": pay("q", 6)}, who="reviewer")
    for who in ("admin", "reviewer"):
        for id in "pq":
            plan.decide(plan.gate(id), who=who, status=403)
    api.apply_policy(self_approval="allow")
    plan.decide(plan.gate("p"), who="admin")
    assert plan.events("gate.decided")[0]["data"]["self_approval"]


@pytest.mark.parametrize("change", [{"active": False}, {"groups": []}, {"role": "viewer"}])
def test_an_approver_who_left_stops_counting_and_the_other_goes_on(api, change):
    api.add_user("finance-3", "reviewer", ["finance"])
    api.apply_policy(rules=[TWO])
    plan = api.submit([pay("p")])
    for who in ("finance-1", "finance-2"):
        plan.decide(plan.gate("p"), who=who)
    api.call("admin", "PATCH", "/users/finance-1", change)
    assert plan.claim() is None
    plan.decide(plan.gate("p"), who="finance-3")
    assert plan.claim()


def test_a_new_policy_reaches_approved_steps_with_no_claim(api):
    plan = api.submit([pay("small"), pay("large", 900)])
    for gate in plan.gates():
        plan.decide(gate, who="finance-1")
    api.apply_policy(rules=[TWO, {"id": "most", "tool": "pay", "when": "args.amount > 500", "deny": "Too much"}])
    api.wait(0)
    assert (plan.states()["small"], plan.failure("large")) == ("waiting_approval", "policy_denied")


def test_an_approval_does_not_follow_a_tool_to_another_address(api, outside):
    api.apply_policy(tools={"pay": outside.tool("/one", "high")})
    plan = api.submit([pay("p")])
    plan.decide(plan.gate("p"))
    api.apply_policy(tools={"pay": outside.tool("/other", "high")})
    api.work()
    assert (outside.calls, plan.gate("p")["decisions"]) == ([], [])


def test_a_total_counts_claims_of_any_sign_and_version_less_those_with_no_effect(api):
    plan = api.submit([credit("a", -300), credit("b", 150), credit("c", 150)], open=True)
    plan.run("a")
    api.apply_policy(rules=[TOTAL])
    claim = plan.claim("b")
    plan.fail(claim)
    plan.run("c")
    plan.replan({"op": "cancel", "id": "a"}, {"op": "cancel", "id": "b"}, {"op": "insert", "step": credit("d", 51)})
    assert "to 501: 450 earlier and 51 now" in plan.gate("d")["requires"][0]["why"]


def test_a_window_spans_the_agents_plans_and_keeps_a_total_for_each_value(api):
    api.apply_policy(rules=[{**TOTAL, "window": "24h", "per": "args.to"}])
    first = api.submit([credit("a", 400)], open=True)
    first.run("a")

    def state(to="c-1", who="agent"):
        return api.submit([credit("b", 200, to)], who=who).states()["b"]

    assert [state(), state("c-2"), state(who="reviewer")] == ["waiting_approval", "ready", "ready"]
    api.wait(86401)
    first.replan({"op": "insert", "step": credit("b", 200)})
    assert (state(), first.states()["b"]) == ("ready", "waiting_approval")


@pytest.mark.parametrize("window", [{}, {"window": "24h"}])
def test_a_total_loses_no_call_when_clocks_disagree(api, window):
    api.apply_policy(rules=[{**TOTAL, **window}])
    plan = api.submit([credit("a", 200), credit("b", 210), credit("c", 220) | {"depends_on": ["a", "b"]}])
    plan.run("a")
    api.wait(-5)
    plan.run("b")
    assert "410 earlier and 220 now" in plan.gate("c")["requires"][0]["why"]


@pytest.mark.parametrize("args", [{"amount": "900"}, {"amount": True}, {}, {"amount": 5, "to": None, "x": 1}])
def test_a_rule_that_cannot_be_worked_out_applies(api, args):
    api.apply_policy(rules=[{**TOTAL, "per": "args.to.id"}])
    assert "could not be worked out" in api.submit([step("w", "write", args=args)]).gate("w")["requires"][0]["why"]


def test_escalation_adds_a_group_and_expiry_fails_the_step(api):
    api.add_user("director", "reviewer", ["directors"])
    require = {**FINANCE, "expires": "4h", "escalate": {"after": "1h", "group": "directors"}}
    api.apply_policy(rules=[{"id": "r", "tool": "pay", "require": require}])
    plan = api.submit([pay("signed"), pay("unsigned", 6)])
    plan.decide(plan.gate("signed"), who="director", status=403)
    api.wait(3601)
    plan.decide(plan.gate("signed"), who="director")
    api.wait(3 * 3600)
    assert (plan.failure("signed"), plan.failure("unsigned"), len(plan.events("gate.escalated"))) == (
        "expired",
        "expired",
        2,
    )


def test_a_decision_or_a_claim_after_expiry_loses_even_before_the_timers_run(api):
    plan = api.submit([pay("signed"), pay("unsigned", 6)])
    plan.decide(plan.gate("signed"))
    api.skipped += timedelta(days=8)
    assert plan.decide(plan.gate("unsigned"), status=409)["message"] == "This gate has expired."
    assert (plan.claim(), plan.failure("signed"), plan.failure("unsigned")) == (None, "expired", "expired")


def test_an_approval_can_be_revoked_only_while_no_attempt_is_out(api):
    plan = api.submit([pay("p")])
    gate = plan.decide(plan.gate("p"))
    claim = plan.claim()
    assert plan.revoke(gate, status=409)["code"] == "already_claimed"
    plan.fail(claim, "retryable")
    assert plan.revoke(gate)["state"] == "void"
    api.wait(5)
    assert (plan.claim(), plan.triggers()[0]["reason"]) == (None, "authorization_revoked")


def test_asking_again_under_another_name_is_flagged_and_then_refused(api):
    plan = api.submit([pay("p0")])
    for n in range(3):
        gate = plan.gate(f"p{n}")
        assert gate["flags"] == (["rejected_before"] if n else [])
        plan.decide(gate, "reject", comment="", status=422)
        plan.decide(gate, "reject")
        plan.replan({"op": "cancel", "id": f"p{n}"}, {"op": "insert", "step": pay(f"p{n + 1}", 5.0)})
    assert (plan.gates(), plan.failure("p3")) == ([], "rejected")
