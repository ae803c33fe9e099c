import pytest

from tests.support.api import AMOUNT, pay, step


@pytest.fixture
def plan(api, outside):
    refund = {
        "risk": "high",
        "args_schema": AMOUNT,
        "editable": ["amount", "note"],
        "context": {"order": {"tool": "get_order", "args": {"id": "${args.order}"}}},
        "show": {"Paid": "context.order.total", "Broken": "context.order.absent"},
    }
    api.apply_policy(
        tools={"refund": refund, "get_order": outside.tool("/order", answer=(200, {"total": 100}))},
        rules=[{"id": "over", "tool": "refund", "when": "args.amount > context.order.total", "deny": "Too much"}],
        limits={"max_versions": 1},
    )
    steps = [
        step("quote"),
        step("r", "refund", args={"order": "7", "amount": "${steps.quote.n}"}),
        step("tell", after=["r"]),
    ]
    plan = api.submit(steps, constraints={"tool": "refund", "check": "args.amount != 13"})
    plan.run("quote", {"n": 80})
    return plan


def test_context_is_looked_up_by_the_runtime_and_joins_the_preview(api, plan, outside):
    assert (plan.gates(), plan.claim()) == ([], None)
    api.work()
    gate = plan.gate("r")
    assert (gate["preview"]["context"], outside.calls[0].args) == ({"order": {"total": 100}}, {"id": "7"})
    assert gate["show"][0] == {"label": "Paid", "value": 100}
    assert "absent" in gate["show"][1]["error"]


def test_a_failed_lookup_fails_the_step(api, plan, outside):
    outside.answers["/order"] = (404, {})
    api.work()
    assert plan.failure("r") == "context_failed"


def test_an_edit_is_a_version_that_its_editor_may_approve(api, plan, outside):
    api.work()
    old = plan.gate("r")
    outside.answers["/order"] = (200, {"total": 90})
    new = plan.edit(old, {"amount": 50, "note": "${facts.secret}"})
    assert (new["preview"]["context"], new["preview"]["inputs"]) == ({"order": {"total": 90}}, old["preview"]["inputs"])
    assert plan.decide(old, status=409)["code"] == "gate_closed"
    plan.decide(new)
    assert plan.claim()["args"] == {"order": "7", "amount": 50, "currency": "USD", "note": "${facts.secret}"}
    version = plan.get("/versions/2")
    assert (version["author"], version["document"]["steps"][1]["depends_on"]) == ("reviewer", ["quote"])


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ({"order": "8"}, "not_editable"),
        ({"amount": "half"}, "bad_args"),
        ({"amount": 13}, "constraint_violated"),
        ({"amount": 101}, "policy_denied"),
        ({"amount": 80}, "empty_edit"),
    ],
)
def test_a_refused_edit_changes_nothing(api, plan, args, code):
    api.work()
    gate, events = plan.gate("r"), plan.events()
    assert plan.edit(gate, args, status=422)["code"] == code
    assert (plan.gate("r"), plan.events(), plan.get()["latest_version"]) == (gate, events, 1)


def test_an_edit_below_a_rules_threshold_still_waits_and_the_old_call_is_flagged(api):
    api.apply_policy(rules=[{"id": "r", "tool": "write", "when": "args.n > 5", "require": {}}])
    plan = api.submit([step("w", "write", args={"n": 9})])
    assert plan.edit(plan.gate("w"), {"n": 1})["state"] == "open"
    plan.replan({"op": "replace", "step": step("w", "write", args={"n": 9})})
    assert plan.gate("w")["flags"] == ["rejected_before"]


def test_an_edit_waits_for_a_version_in_review(api):
    plan = api.submit([pay("p")], who="careful")
    plan.replan({"op": "insert", "step": step("b")})
    assert plan.edit(plan.gate("p"), {"amount": 4}, status=409)["code"] == "version_in_review"
