import pytest

from plans.models import Checkpoint
from tests.support.api import pay, step

BRIEF = {"timeout": 60, "max_attempts": 2}


def test_a_retry_backs_off_and_keeps_its_approval_and_key(api):
    plan = api.submit([pay("p")])
    plan.decide(plan.gate("p"))
    keys = []
    for back_off in (1, 2, 0):
        claim = plan.claim()
        keys.append(claim["idempotency_key"])
        plan.fail(claim, "retryable")
        assert plan.claim() is None
        api.wait(back_off)
    assert (len(set(keys)), plan.step("p")["attempts"], plan.failure("p")) == (1, 3, "it_broke")


def test_waiting_uses_up_no_attempt_and_no_budget(api):
    plan = api.submit([step("a", budget={"max_attempts": 1, "max_cost": 2})], budget={"max_cost": 2})
    for _ in range(3):
        plan.fail(plan.claim(), "waiting", retry_after="1h")
        api.wait(3000)
        assert plan.states() == {"a": "waiting"}
        api.wait(600)
    plan.run("a")
    assert (plan.state, plan.get()["cost"]["spent"]) == ("succeeded", 2)


@pytest.mark.parametrize(
    ("on_failure", "state", "other"),
    [
        ("replan", "needs_replan", "blocked"),
        ("continue", "awaiting_acceptance", "blocked"),
        ("abort", "failed", "cancelled"),
    ],
)
def test_on_failure(api, on_failure, state, other):
    plan = api.submit([step("a", on_failure=on_failure), step("b", after=["a"])])
    plan.fail(plan.claim())
    assert (plan.state, plan.states()["b"]) == (state, other)


def test_an_alternative_runs_under_the_same_policy_and_never_after_a_rejection(api):
    detour = {"on_failure": "retry_or_alternative", "alternative": {"tool": "pay", "args": {"amount": 9}}}
    plan = api.submit([step("a", **detour), pay("p", **detour)])
    plan.decide(plan.gate("p"), "reject")
    plan.fail(plan.claim("a"))
    assert (plan.failure("p"), plan.claim()) == ("rejected", None)
    plan.decide(plan.gate("a"))
    plan.fail(plan.claim("a"))
    assert [trigger["reason"] for trigger in plan.triggers()] == ["rejected", "step_failed"]


@pytest.mark.parametrize(("kind", "on_failure"), [("escalate", "replan"), ("business", "clarify")])
def test_a_persons_answer_becomes_a_triggers_evidence(api, kind, on_failure):
    plan = api.submit([step("a", on_failure=on_failure)])
    plan.fail(plan.claim(), kind, message="Which size?")
    gate = plan.gate("a", "question")
    assert gate["preview"]["question"] == "Which size?"
    plan.decide(gate, comment=" ", status=422)
    plan.decide(gate, comment="Size L")
    assert "Size L" in plan.triggers()[0]["evidence"]


def test_a_silent_read_is_retried_and_its_late_result_feeds_nothing(api):
    plan = api.submit([step("a", budget=BRIEF)])
    first = plan.claim()
    api.wait(61)
    api.wait(1)
    plan.claim()
    assert plan.finish(first, expect=409)["code"] == "stale_attempt"
    api.wait(61)
    assert (plan.failure("a"), len(plan.events("attempt.late"))) == ("timeout", 1)


def test_heartbeats_keep_a_lease_but_not_past_the_timeout(api):
    plan = api.submit([step("w", "write", budget=BRIEF), step("quiet", "write", args={"n": 2})])
    claim, _ = plan.claim("w", lease=20), plan.claim("quiet", lease=20)
    answers = []
    for _ in range(4):
        api.wait(16)
        answers.append(api.call("agent", "POST", f"/attempts/{claim['attempt_id']}/heartbeat")["cancel"])
    assert (answers, plan.states()) == ([False, False, False, True], {"w": "in_doubt", "quiet": "in_doubt"})


def test_a_result_may_be_sent_again_but_not_changed(api):
    plan = api.submit([step("w", "write")])
    claim = plan.run("w", {"n": 1})
    plan.finish(claim, {"n": 1})
    plan.finish(claim, {"n": 2}, expect=409)
    assert (plan.step("w")["output"], len(plan.get()["effects"])) == ({"n": 1}, 1)


def test_a_failure_that_gives_no_kind_may_have_had_an_effect(api):
    plan = api.submit([step("w", "write")])
    plan.finish(plan.claim(), status="failed")
    assert plan.states() == {"w": "in_doubt"}


def test_a_failed_checkpoint_keeps_its_evidence_and_its_effect_and_hides_its_output(api):
    rule = {"id": "soon", "each": "output.items", "check": "item.days <= 3"}
    checkpoint = {"id": "delivery", "rules": [rule, "It is tidy"], "suggested_action": "replace_it"}
    plan = api.submit([step("w", "write", checkpoint=checkpoint), step("b", after=["w"], join="settled")])
    plan.run("w", {"items": [{"days": 2}, {"days": 9}]})
    record = Checkpoint.objects.get()
    assert record.issues == [{"rule": "soon", "item": {"days": 9}, "observed": {"item.days": 9}}]
    assert (record.passed, record.suggested_action, len(plan.get()["effects"])) == (False, "replace_it", 1)
    assert (plan.step("w")["output"], plan.states()["b"], plan.gates()) == (None, "blocked", [])


@pytest.mark.parametrize(("decision", "after"), [("approve", "ready"), ("reject", "blocked")])
def test_a_rule_without_a_check_goes_to_a_person(api, decision, after):
    plan = api.submit([step("a", acceptance="It is tidy"), step("b", after=["a"])])
    plan.run("a", {"n": 1})
    gate = plan.gate("a", "checkpoint")
    assert (gate["preview"]["artifact"]["output"], plan.step("a")["output"]) == ({"n": 1}, None)
    plan.decide(gate, decision)
    assert (plan.states()["b"], Checkpoint.objects.get().passed) == (after, decision == "approve")


def test_steps_done_is_not_goal_met(api):
    checks = [{"id": "three", "check": "steps.a.n == 3"}, "It reads well"]
    missed, judged = (api.submit([step("a")], success_checks=checks) for _ in range(2))
    missed.run("a", {"n": 2})
    assert (missed.state, missed.gates()) == ("needs_replan", [])
    judged.run("a", {"n": 3})
    judged.decide(judged.gate(kind="acceptance"), "reject")
    judged.replan({"op": "insert", "step": step("polish")})
    judged.run("polish")
    judged.decide(judged.gate(kind="acceptance"))
    assert judged.state == "succeeded"
