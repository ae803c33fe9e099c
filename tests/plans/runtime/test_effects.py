import pytest

from tests.support.api import pay, step

UNDO = {"tool": "write", "args": {"delete": "${steps.w.id}"}}


@pytest.fixture
def doubted(api):
    """A plan whose write has timed out, and the claim."""
    plan = api.submit([step("w", "write", budget={"timeout": 60}, compensate=UNDO), step("b", after=["w"])])
    claim = plan.claim()
    api.wait(61)
    return plan, claim


def effects(plan):
    return [(effect["step_id"], effect["source"]) for effect in plan.get()["effects"]]


def test_a_person_says_that_it_happened(doubted):
    plan, claim = doubted
    plan.decide(plan.gate("w", "in_doubt"), output={"id": 7})
    plan.finish(claim, {"id": 7}, expect=409)
    assert (effects(plan), plan.claim("b")["inputs"], plan.triggers()) == ([("w", "person")], {"w": {"id": 7}}, [])


def test_a_person_says_that_it_did_not_and_a_late_success_contradicts_them(api, doubted):
    plan, claim = doubted
    plan.decide(plan.gate("w", "in_doubt"), "reject")
    api.wait(2)
    assert plan.states()["w"] == "ready"
    plan.finish(claim, expect=409)
    assert (effects(plan), plan.claim()) == ([("w", "agent")], None)
    assert "did not happen" in plan.triggers()[0]["evidence"]
    assert plan.gate("w")["flags"] == ["ran_before", "on_hold"]


def test_a_late_failure_answers_the_gate(api, doubted):
    plan, claim = doubted
    plan.fail(claim, "retryable", expect=409)
    api.wait(2)
    assert (plan.gates(), plan.claim()["attempt"]) == ([], 2)


def test_doubt_outlives_expiry_and_cancellation(api, doubted):
    plan, _ = doubted
    plan.post("/cancel")
    api.wait(30 * 86400)
    plan.decide(plan.gate("w", "in_doubt"), output={"id": 7})
    assert plan.gate("w:undo")["preview"]["args"] == {"delete": 7}


def test_a_cancelled_write_keeps_its_slot_until_it_is_accounted_for(api):
    till = [{"kind": "resource", "resource": "till"}]
    plan, other = (api.submit([step("w", "write", till, budget={"timeout": 60})]) for _ in range(2))
    plan.claim()
    plan.post("/cancel")
    assert (other.claim(), plan.gates()) == (None, [])
    api.wait(61)
    assert plan.gate("w", "in_doubt")
    assert other.claim()


def test_an_idempotent_retry_is_one_effect(api):
    plan = api.submit([step("w", "put", budget={"timeout": 60})])
    first = plan.claim()
    api.wait(61)
    api.wait(1)
    second = plan.claim()
    plan.finish(first, expect=409)
    plan.finish(second)
    assert (first["idempotency_key"], len(effects(plan)), plan.state) == (second["idempotency_key"], 1, "succeeded")


def test_an_idempotent_call_stays_in_doubt_if_no_retry_succeeds(api):
    plan = api.submit([step("w", "put")])
    plan.fail(plan.claim(), "unknown")
    api.wait(1)
    plan.fail(plan.claim(), "business")
    assert plan.states() == {"w": "in_doubt"}


def test_approvals_of_twin_calls_do_not_cover_the_repeat(api):
    plan = api.submit([pay("a", 90), pay("b", 90.0)])
    for id in "ab":
        plan.decide(plan.gate(id))
    plan.run("a")
    assert (plan.claim(), plan.gate("b")["flags"], plan.gate("b")["decisions"]) == (None, ["repeat"], [])
    plan.decide(plan.gate("b"))
    assert plan.claim()


def test_work_without_a_tool_is_told_apart_by_its_objective(api):
    plan = api.submit(
        [{"id": id, "objective": objective} for id, objective in zip("abc", ["Mail", "Mail", "Ring"], strict=True)]
    )
    plan.run("a")
    assert plan.states() == {"a": "succeeded", "b": "waiting_approval", "c": "ready"}


def test_an_undo_is_offered_behind_a_gate_and_runs_outside_the_budget(api):
    api.apply_policy(tools={"write": {"risk": "write", "cost": 1}})
    plan = api.submit(
        [step("w", "write", compensate=UNDO), step("b", after=["w"], on_failure="abort")], budget={"max_cost": 1}
    )
    plan.run("w", {"id": 7}, receipt="r-7")
    plan.fail(plan.claim())
    assert (plan.state, plan.claim()) == ("failed", None)
    plan.decide(plan.gate("w:undo"))
    plan.run("w:undo")
    assert [(e["args"], e["receipt"]) for e in plan.get()["effects"]] == [({}, "r-7"), ({"delete": 7}, None)]
    assert (plan.state, plan.get()["cost"]["spent"]) == ("failed", 1)


def test_a_retry_is_called_off_if_the_tool_is_no_longer_idempotent(api):
    plan = api.submit([step("w", "put")])
    plan.fail(plan.claim(), "unknown")
    api.apply_policy(tools={"put": {"risk": "write"}})
    api.wait(1)
    assert (plan.claim(), plan.states()) == (None, {"w": "in_doubt"})
