"""Authority only narrows."""

import pytest

from accounts.models import User
from accounts.users import change_user
from tests.support.api import pay, step
from tests.support.trees import apply_policy, child, handed, take

TOOLS = {"wire": {"risk": "write", "capabilities": ["payments"]}, "dear": {"risk": "read", "cost": 4}}
CAP = {"id": "cap", "tool": "write", "sum": "args.amount", "when": "total > 100", "require": {}}


def errors(api, steps, who, **fields):
    return {each["code"] for each in api.problems(steps, who, **fields) if each["severity"] == "error"}


def credit(id, amount):
    return step(id, "write", args={"amount": amount})


@pytest.mark.parametrize("narrowed", ["agent", "helper", "plan", "step"])
def test_a_child_lacks_what_anything_above_lacks(api, narrowed):
    none = {"allowed_capabilities": []}
    apply_policy(api, {narrowed: {"capabilities": []}}, tools=TOOLS)
    parent = api.submit([handed(**none if narrowed == "step" else {})], **none if narrowed == "plan" else {})
    sub = take(parent)
    assert errors(api, [step("w", "wire")], sub) == {"capability_denied"}
    assert "wire" not in [tool["name"] for tool in api.call(sub, "GET", "/tools")["items"]]
    assert api.call(sub, "POST", "/calls", {"tool": "wire", "call_id": "c"})["code"] == "policy_denied"


@pytest.mark.parametrize("lost", [{"capabilities": []}, {"delegates_to": []}])
def test_the_policy_in_force_counts_at_the_claim(api, lost):
    apply_policy(api, tools=TOOLS)
    mine = child(api.submit([handed()]), [step("w", "wire")])
    apply_policy(api, {"agent": lost}, tools=TOOLS)
    assert mine.claim("w") is None
    assert mine.states() == {"w": "failed"}


def test_a_child_spends_what_its_step_reserved_and_returns_the_rest(api):
    apply_policy(api, tools=TOOLS)
    parent = api.submit([handed(budget={"max_cost": 6}), handed("bare")], budget={"max_cost": 10})
    sub = take(parent)
    assert errors(api, [step("a", "dear"), step("b", "dear")], sub, budget={"max_cost": 100}) == {"budget_exceeded"}
    assert errors(api, [step("a", "dear")], take(parent, "bare")) == {"budget_exceeded"}
    assert parent.get()["cost"]["reserved"] == 6
    api.submit([step("a", "dear")], sub).run("a")
    assert (parent.get()["cost"]["spent"], parent.get()["cost"]["reserved"]) == (4, 0)


def test_a_child_starts_nothing_after_its_parents_deadline(api):
    parent = api.submit([handed(budget={"timeout": "1h"})], budget={"deadline": "5m"})
    mine = child(parent, [step("a")])
    api.wait(301)
    assert api.send(mine.owner, "POST", "/claims", {}).status_code != 200
    assert not mine.events("attempt.started")


def test_each_constraint_above_reads_its_own_plan(api):
    limit = {"tool": "write", "check": "args.amount <= facts.most && args.amount <= steps.look.most"}
    parent = api.submit([step("look"), handed(after=["look"])], facts={"most": 777.25}, constraints=[limit])
    parent.run("look", {"most": 50})
    mine = child(parent, [step("look"), credit("over", 60), credit("under", 40)], facts={"most": 9999})
    assert (mine.failure("over"), mine.states()["under"]) == ("constraint_violated", "ready")
    assert "777.25" not in str(mine.get())


def test_a_constraint_that_is_added_later_reaches_a_grandchild(api):
    root = api.submit([handed()])
    middle = child(root, [handed()])
    leaf = child(middle, [credit("c", 60)], who=middle.owner)
    root.post("/constraints", {"tool": "write", "check": "args.amount < 50"}, 201, "reviewer")
    assert leaf.failure("c") == "constraint_violated"


def test_a_rule_about_the_lead_is_about_its_helpers(api):
    apply_policy(api, rules=[{"id": "lead", "agent": "agent", "tool": "write", "require": {"group": "finance"}}])
    assert api.submit([credit("c", 1)], "helper").claim("c")
    sub = take(api.submit([handed()]))
    forecast = api.call(sub, "POST", "/validate", {"goal": "G", "steps": [credit("c", 1)]})["forecast"]
    assert [each["stops"] for each in forecast] == ["will"]
    assert api.submit([credit("c", 1)], sub).gate("c")


def test_a_sum_is_one_sum_up_and_down_the_tree(api):
    apply_policy(api, rules=[CAP])
    parent = api.submit([handed(), handed("other"), credit("own", 30)])
    first, second = child(parent, [credit("c", 60)]), child(parent, [credit("c", 41)], "other")
    first.run("c"), parent.run("own")
    assert second.claim("c") is None
    assert second.gate("c")


def test_the_leads_window_counts_what_its_helpers_did_and_the_other_way_round(api):
    apply_policy(api, rules=[{**CAP, "window": "24h"}])
    child(api.submit([handed()]), [credit("c", 60)]).run("c")
    assert api.submit([credit("c", 50)]).gate("c")
    assert child(api.submit([handed(to="agent")]), [credit("c", 51)], who="agent").gate("c")
    assert api.submit([credit("c", 52)], "helper").gate("c")


def test_flags_are_shared(api):
    parent = api.submit([pay("p", on_failure="continue"), credit("c", 1), handed()])
    parent.decide(parent.gate("p"), "reject")
    mine = child(parent, [pay("p"), credit("c", 1)])
    parent.run("c")
    assert (mine.gate("p")["flags"], mine.gate("c")["flags"]) == (["rejected_before"], ["repeat"])


@pytest.mark.parametrize("stopped", ["agent", "helper"])
def test_a_halt_or_a_leaver_anywhere_in_the_chain_stops_the_child(api, stopped):
    mine = child(api.submit([handed()]), [step("a")])
    api.call("admin", "POST", "/halts", {"agent": stopped, "reason": "Odd"})
    assert mine.claim("a") is None
    assert "halted" in mine.get()["stopped"]
    api.call("admin", "POST", "/halts/lift", {"agent": stopped}, 204)
    change_user(None, User.objects.get(name=stopped), is_active=False)
    assert api.send(mine.owner, "POST", "/claims", {}).status_code != 200
    change_user(None, User.objects.get(name=stopped), is_active=True)
    assert mine.claim("a")


def test_the_stricter_review_holds_whichever_agent_has_it(api):
    assert child(api.submit([handed(to="careful")]), [step("a")], who="careful").state == "in_review"
    apply_policy(api, {"careful": {"review": "always", "delegates_to": ["helper"]}})
    parent = api.submit([handed(), handed("other")], "careful")
    parent.decide(parent.gate(kind="review"))
    assert child(parent, [step("a")]).state == "in_review"
    assert api.call(take(parent, "other"), "POST", "/calls", {"tool": "read", "call_id": "c"})["state"] == "waiting"


def test_whoever_may_not_approve_the_parent_may_not_approve_the_child(api):
    apply_policy(api, {"reviewer": {"delegates_to": ["helper"]}})
    mine = child(api.submit([handed()], "reviewer"), [pay("p")])
    mine.decide(mine.gate("p"), status=403)
    mine.decide(mine.gate("p"), who="finance-1")


def test_depth_and_size_are_the_trees(api):
    apply_policy(api, limits={"max_delegation": 1, "max_steps": 4})
    parent = api.submit([handed(), handed("other")])
    sub = take(parent)
    assert errors(api, [handed()], sub) == {"delegation_denied"}
    assert errors(api, [step(id) for id in "abc"], sub) == {"too_many_steps"}
    api.submit([step("a"), step("b")], sub)
    assert api.call(take(parent, "other"), "POST", "/calls", {"tool": "read", "call_id": "c"}, 422)


def test_calls_at_once_are_the_trees(api):
    apply_policy(api, limits={"max_parallel": 2})
    parent = api.submit([handed(), handed("other")])
    first, second = child(parent, [step("a"), step("b")]), child(parent, [step("a")], "other")
    out = first.claim("a")
    assert first.claim("b")
    assert second.claim("a") is None
    first.finish(out)
    assert second.claim("a")
