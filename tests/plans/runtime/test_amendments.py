import pytest

from plans.models import Plan
from plans.runtime.actions.purge_plan import purge_tree
from tests.support.amendments import TOKEN, after, amend, nearly_right
from tests.support.api import TOOLS, pay, step
from tests.support.pages import QUORUM


def steps_of(gate):
    return {each["id"]: each for each in gate["preview"]["steps"]}


def test_the_editor_approves_and_is_one_of_the_quorum(api):
    api.apply_policy(rules=QUORUM)
    plan = nearly_right(api)
    first = plan.gate(kind="review")
    review = amend(plan, who="finance-1", drop=["erase"], step_args={"credit": {"amount": 89.26}}, stop_at=["tell"])
    assert plan.claim() is None
    plan.decide(first, status=409)
    plan.decide(review, who="finance-1")
    (told,) = plan.run("read")["feedback"]
    for words in ("Dropped log, which needed erase.", "from 98.17 to 89.26", "tell stop", "The kettle cost less"):
        assert words in told["text"]
    assert plan.run("credit")["args"] == {"amount": 89.26}
    plan.decide(plan.gate("tell"), who="finance-1")
    plan.run("tell")
    assert plan.decide(plan.gate("pay"), who="finance-1")["state"] == "open"
    assert plan.get("/versions/2")["amendment"] == {
        "dropped": [{"step": "erase", "needs": None}, {"step": "log", "needs": "erase"}],
        "values": [{"step": "credit", "name": "amount", "before": 98.17, "after": 89.26}],
        "stops": ["tell"],
        "weakened": [],
    }
    (record,) = api.call("viewer", "GET", "/audit?outcome=edited")["items"]
    assert (record["person"], record["comment"]) == ("finance-1", "The kettle cost less")
    assert api.call("viewer", "GET", "/audit?outcome=revoked")["items"] == []


def test_steps_that_only_came_after_keep_their_order(api):
    steps = [step("a"), step("b", after=["a"]), step("c", after=["b"]), step("d", after=[after("c")])]
    steps += [step("e"), step("first", after=["b", "e"], join="any")]
    kept = steps_of(amend(api.submit(steps, "careful"), drop=["b"]))
    assert {id: each.get("depends_on") for id, each in kept.items()} == {
        "a": None,
        "d": [after("a")],
        "e": None,
        "first": ["e"],
    }


@pytest.mark.parametrize(
    ("guard", "edge"),
    [
        ({"checkpoint": "looks_right"}, after("check")),
        ({"depends_on": [{"kind": "approval", "group": "finance"}]}, after("check")),
        ({"depends_on": [after("a", when="steps.a.ok")]}, after("check")),
        ({}, after("check", when="1 > 0")),
        ({}, {"step": "check", "kind": "approval"}),
    ],
)
def test_taking_a_safeguard_away_is_writing_the_plan(api, guard, edge):
    plan = api.submit([step("a"), step("check") | guard, pay("pay", after=[edge])], "careful")
    plan.decide(amend(plan, drop=["check"]), status=403)
    amend(plan, 403, stop_at=["a"])
    review = amend(plan, who="admin", step_args={"pay": {"amount": 6}})
    plan.decide(review, status=403)  # another's amendment does not take it off their hands
    plan.decide(review, who="admin")


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"step_args": {"pay": {"amount": "seven"}}}, "bad_args"),
        ({"step_args": {"pay": {"currency": "EUR"}}}, "not_editable"),
        ({"step_args": {"log": {"text": "Mine"}}}, "not_editable"),
        ({"step_args": {"pay": {"amount": 700}}}, "empty_edit"),
        ({"drop": ["nothing"]}, "unknown_reference"),
        ({"drop": ["read"]}, "schema"),
        ({"args": {"amount": 1}}, "not_editable"),
        ({}, "empty_edit"),
    ],
)
def test_an_invalid_amendment_changes_nothing(api, changes, code):
    api.apply_policy(tools={"pay": TOOLS["pay"] | {"editable": ["amount"]}})
    plan = nearly_right(api)
    before = plan.events()
    answer = amend(plan, 422, **changes)
    assert (answer.get("problems") or [answer])[0]["code"] == code
    assert plan.events() == before


def test_who_may_not_amend(api):
    plan, own = nearly_right(api), nearly_right(api, "reviewer")
    for who in ("careful", "viewer"):
        amend(plan, 403, who, drop=["erase"])
        amend(plan, 403, who, drop=["erase"], base_version=1)
    amend(own, 403, drop=["erase"])
    running = api.submit([pay("pay")])
    running.post("/messages", {"messages": [], "on_behalf_of": "reviewer"})
    amend(running, 403, stop_at=["pay"])


def test_a_value_is_text_and_its_secret_is_masked(api):
    plan = nearly_right(api)
    values = {"tell": {"text": "${steps.read.id}", "token": TOKEN}}
    plan.decide(amend(plan, drop=["erase"], step_args=values, comment=f"Use {TOKEN}"))
    assert TOKEN not in str(plan.events())
    plan.run("read")
    plan.run("credit")
    assert plan.run("tell")["args"] == values["tell"]


def test_a_running_plan_keeps_what_is_done_and_holds_what_is_amended(api):
    plan = nearly_right(api, "agent")
    plan.run("read")
    running = plan.claim("credit")
    for changes in ({"drop": ["credit"]}, {"step_args": {"read": {"more": 1}}}):
        assert amend(plan, 409, **changes)["code"] == "already_claimed"
    review = amend(plan, drop=["erase"])
    assert (review["diff"]["results"]["kept"], review["diff"]["removed"]) == (["read"], ["erase", "log"])
    assert plan.claim("erase") is None
    assert amend(plan, 409, "admin", stop_at=["tell"], base_version=1)["code"] == "version_in_review"
    plan.decide(review)
    assert amend(plan, 409, "admin", stop_at=["tell"], base_version=1)["code"] == "stale_version"
    plan.finish(running)
    plan.run("tell")
    plan.decide(plan.gate("pay"))


def test_an_amended_replan_still_resolves_its_trigger(api):
    plan = api.submit([step("a"), pay("pay", after=["a"])], "careful")
    plan.decide(plan.gate(kind="review"))
    plan.fail(plan.claim("a"))
    plan.replan()
    plan.decide(amend(plan, step_args={"pay": {"amount": 4}}))
    assert (plan.triggers(), plan.states()["a"]) == ([], "ready")


def test_amending_a_step_does_not_free_its_writer_to_approve_it(api):
    plan = api.submit([step("a"), pay("pay", after=["a"])])
    plan.replan({"op": "replace", "step": pay("pay", 900, ["a"])}, who="finance-1")
    plan.replan({"op": "insert", "step": step("b")})
    plan.decide(amend(plan, who="finance-1", stop_at=["pay"]))
    plan.run("a")
    plan.decide(plan.gate("pay"), who="finance-1", status=403)


@pytest.mark.parametrize(
    ("operation", "new", "kind"),
    [
        ("insert", step("tidy", "write", args={"what": "history"}), "dropped"),
        ("insert", step("tidy", "write", args={"what": "${steps.read.what}"}), "dropped"),
        ("insert", step("x", alternative={"tool": "write", "args": {"what": "history"}}), "dropped"),
        ("replace", step("credit", "write", ["read"], args={"amount": 98}), "value"),
        ("insert", step("again", "write", args={"amount": 98.17}), "value"),
        ("replace", step("tell", "write", ["credit"], args={"text": "Done"}), "stop"),
        ("insert", step("other", "write", args={"what": "cache"}), None),
    ],
)
def test_a_version_that_undoes_an_amendment_is_reviewed_once(api, operation, new, kind):
    plan = nearly_right(api, "agent")
    plan.decide(amend(plan, drop=["erase"], step_args={"credit": {"amount": 89.26}}, stop_at=["tell"]))
    answer = plan.replan({"op": operation, "step": new})
    assert answer["state"] == ("in_review" if kind else "published")
    undoes = plan.get("/diff")["undoes"]
    assert undoes == answer["diff"]["undoes"]
    assert [(each["kind"], each["now"], each["comment"]) for each in undoes] == (
        [(kind, new["id"], "The kettle cost less")] if kind else []
    )
    if kind:
        plan.decide(plan.gate(kind="review"))
        assert plan.replan({"op": "insert", "step": step("later")})["state"] == "published"


def test_a_replan_that_overtakes_an_amendment_sets_nothing_free(api):
    plan = api.submit([step("a"), step("erase", "write")], open=True)
    amend(plan, drop=["erase"])
    assert plan.replan({"op": "insert", "step": step("b")})["state"] == "in_review"
    assert plan.claim("erase") is None
    plan.decide(plan.gate(kind="review"), "reject")
    api.call("agent", "POST", "/calls", {"plan_id": plan.id, "call_id": "1", "tool": "read", "args": {}})
    assert plan.claim("erase") is None
    plan.replan()
    plan.decide(plan.gate(kind="review"))
    assert plan.claim("erase")


def test_a_dropped_call_that_is_asked_about_by_itself_waits(api):
    plan = api.submit([step("a"), step("erase", "write", args={"what": "history"})], open=True)
    plan.decide(amend(plan, drop=["erase"]))
    call = {"plan_id": plan.id, "call_id": "1", "tool": "write", "args": {"what": "history"}}
    assert api.call("agent", "POST", "/calls", call)["gate"]["flags"] == ["rejected_before"]


def test_a_purge_takes_the_amendment(api):
    plan = nearly_right(api)
    amend(plan, step_args={"credit": {"amount": 89.26}})
    plan.post("/cancel", {})
    purge_tree(Plan.objects.get(plan_id=plan.id), lambda *_: None)
    assert "89.26" not in str(plan.get("/versions"))


def test_an_amendment_whose_review_expires_sets_nothing_free(api):
    api.apply_policy(gate_defaults={"expires": "1h"})
    plan = api.submit([step("a"), step("erase", "write")])
    amend(plan, drop=["erase"])
    api.wait(3601)
    assert plan.claim("erase") is None
    plan.run("a")
    plan.replan()
    assert plan.claim("erase") is None
    plan.decide(plan.gate(kind="review"))
    assert plan.claim("erase")
