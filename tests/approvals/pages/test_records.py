"""A record names the right person and the right outcome."""

from accounts.models import User
from accounts.users import change_user
from approvals.pages.formats import rows
from tests.support.api import TOOLS, pay, step
from tests.support.pages import words

ALLOWING = {"pay": {**TOOLS["pay"], "allowances": {"max_calls": 50, "expires": "8h"}}}
TERMS = {"tool": "pay", "args": {"amount": {"max": 9}, "currency": {"any": True}}, "max_calls": 9, "expires": "1h"}


def read(api, address):
    return words(api.signed_in("viewer").get(address if isinstance(address, str) else f"/gates/{address['id']}/"))


def figure(api, name):
    found = api.call("viewer", "GET", "/insights")["figures"][name]
    return found["part"], found["whole"]


def test_an_edit_shows_only_what_its_own_editor_changed(api):
    plan = api.submit([step("p", "pay", args={"amount": 100, "to": {"bank": "A", "number": 1}})])
    first = plan.gate("p")
    plan.edit(first, {"amount": 40, "to": {"bank": "A", "number": 2}}, "finance-1")
    plan.edit(plan.gate("p"), {"amount": 900.25}, "finance-2")
    page = read(api, first)
    assert "What finance-1 changed: amount was 100 and is now 40 to.number was 1 and is now 2" in page
    assert "900.25" not in page


def test_a_waiting_call_that_an_allowance_took_over_names_its_granter(api):
    api.apply_policy(tools=ALLOWING)
    plan = api.submit([pay("made", 5), pay("unmade", 6)])
    made, unmade = plan.gate("made"), plan.gate("unmade")
    plan.decide(allowance := plan.post("/allowances", TERMS, 201), who="finance-1")
    plan.run("made")
    plan.revoke(allowance)
    assert "An allowance from finance-1 allowed this call" in read(api, made)
    assert "Nobody decided" not in read(api, made)
    assert "Allowed finance-1" in read(api, "/?tab=decided")
    assert "the call was not made under it" in read(api, unmade)
    assert "It was granted by finance-1" in read(api, allowance)


def test_an_approval_that_stopped_counting_is_not_read_as_a_second(api):
    api.apply_policy(rules=[{"id": "r", "tool": "pay", "require": {"group": "finance"}}])
    plan = api.submit([pay("p")])
    plan.decide(gate := plan.gate("p"), who="finance-1")
    change_user(None, User.objects.get(name="finance-1"), groups=[])
    plan.decide(gate, who="finance-2")
    plan.run("p")
    assert "It had stopped counting" in read(api, gate)
    assert "finance-1" not in read(api, "/?tab=decided") + read(api, f"/plans/{plan.id}/?tab=effects")
    assert read(api, "/audit/").count("This approval stopped counting") == 1
    assert [each["counts"] for each in api.call("viewer", "GET", f"/gates/{gate['id']}")["decisions"]] == [False, True]


def test_audit_has_a_call_that_the_policy_refused(api):
    api.apply_policy(rules=[{"id": "never", "tool": "pay", "when": "args.amount > 9", "deny": "Too much"}])
    api.call("agent", "POST", "/calls", {"call_id": "1", "tool": "pay", "args": {"amount": 50}})
    (row,) = api.call("viewer", "GET", "/audit?outcome=refused")["items"]
    assert (row["tool"], row["args"]["amount"], row["policy"]) == ("pay", 50, 2)
    assert "Too much" in row["comment"]


def test_a_revision_is_summed_up_by_what_it_changed(api):
    plan = api.submit([step(f"s{n}") for n in range(9)], "careful")
    plan.decide(plan.gate(kind="review"), "reject")
    plan.replan({"op": "replace", "step": step("s1", args={"n": 1})}, base_version=1)
    plan.decide(plan.gate(kind="review"))
    assert "Earlier rejection" in (history := read(api, f"/plans/{plan.id}/history/"))
    assert "1 changed8 kept" in history
    assert "Steps in v2: 1 changed and 8 kept" in read(api, "/audit/")


def test_a_child_names_whoever_cancelled_the_plan_above(api):
    parent = api.submit([{"id": "d", "objective": "Do it", "delegate": "agent"}])
    api.tokens["sub"] = parent.claim("d")["token"]
    child = api.submit([step("n")], "sub")
    parent.post("/cancel", {}, who="reviewer")
    assert "It ended when reviewer cancelled a plan above it" in read(api, f"/plans/{child.id}/")


def test_insights_count_only_what_was_judged_estimated_or_used(api):
    api.apply_policy(tools=ALLOWING)
    for fields in ({}, {"success_checks": [{"check": "steps.a.n == 1"}]}):
        api.submit([step("a")], **fields).run("a", {"n": 1})
    plan = api.submit([pay("p")])
    for most in (9, 8):
        plan.decide(plan.post("/allowances", TERMS | {"max_calls": most}, 201))
    plan.run("p")
    assert (figure(api, "success"), figure(api, "time")) == ((1, 1), (0, 0))
    assert "1by 1 allowance" in read(api, "/insights/")


def test_a_revoked_call_comes_back_with_a_warning(api):
    def ask(call_id):
        return api.call(
            "agent", "POST", "/calls", {"plan_id": "run", "call_id": call_id, "tool": "pay", "args": {"amount": 9}}
        )["gate"]

    api.call("reviewer", "POST", f"/gates/{ask('1')['id']}/revoke", {"comment": "That account is closed"})
    assert (again := ask("2"))["flags"] == ["rejected_before"]
    assert "Revoked by reviewer: That account is closed" in read(api, again)


def test_a_halted_plan_does_not_read_as_running(api):
    plan = api.submit([step("a")], goal="The goal")
    api.call("admin", "POST", "/halts", {"agent": "agent"})
    for address in ("/plans/", f"/plans/{plan.id}/"):
        assert "Halted" in read(api, address)


def test_one_changed_digit_of_a_hash_is_marked_alone():
    old, new = rows.difference("image 9f86d081884c7d65", "image 9f86d081834c7d65")
    assert [[text for style, text in row.pieces if style] for row in (old, new)] == [["8"], ["3"]]
