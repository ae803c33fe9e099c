"""Teams: who sees a plan, who counts at its gates, and who steers it. `test_visibility` walks every route."""

import itertools
import re

import pytest

from accounts.models import User
from plans.models import Gate, Plan
from tests.support import allowances, trees
from tests.support.api import pay, step
from tests.support.pages import listed, page_of, post, words

MARK = "zanzibar"
FINANCE = {"agent": {"seen_by": ["finance"]}}
LEGAL = {"id": "legal", "tool": "pay", "when": "args.amount > 100", "require": {"group": "legal"}}


@pytest.fixture(autouse=True)
def _people(api):
    api.add_user("lawyer", "reviewer", ["legal"])
    api.reader = "admin"


def status(api, who, path):
    return api.send(who, "GET", path).status_code


def errors(api, steps, who="agent"):
    return [each["code"] for each in api.problems(steps, who) if each["severity"] == "error"]


def seers(api, plan):
    """By asking for the plan, and by listing, which must agree."""
    users = [name for name in api.tokens if not name.startswith("sub-")]
    found = {name for name in users if status(api, name, f"/plans/{plan.id}") == 200}
    assert found == {name for name in users if api.call(name, "GET", f"/plans?prefix={plan.id}")["items"]}
    return found


def test_defaults_fill_only_the_keys_that_an_agent_does_not_set(api):
    tools = {"wire": {"risk": "read", "capabilities": ["bank"]}}
    defaults = {"seen_by": ["legal"], "capabilities": [], "review": "always"}
    api.apply_policy(
        tools=tools, agents={"agent": {"seen_by": ["finance"], "review": "never"}}, agent_defaults=defaults
    )
    own = api.submit([step("a")], plan_id="own")
    assert (seers(api, own), own.state) == ({"agent", "admin", "finance-1", "finance-2"}, "running")
    assert errors(api, [step("a", "wire")]) == ["capability_denied"]
    unlisted = api.submit([step("a")], "reviewer", plan_id="unlisted")
    assert (seers(api, unlisted), unlisted.state) == ({"reviewer", "admin", "lawyer"}, "in_review")
    unlisted.post("/cancel")


def test_it_follows_the_policy_and_the_groups_as_they_are_now(api):
    plan = api.submit([pay("p")])
    plan.decide(plan.gate("p"))
    api.apply_policy(agents={**FINANCE, "later": {"seen_by": []}})
    assert (status(api, "reviewer", f"/plans/{plan.id}"), plan.claim()) == (404, None)
    plan.decide(plan.gate("p"), who="finance-1")
    api.call("admin", "PATCH", "/users/finance-1", {"groups": []})
    assert (status(api, "finance-1", f"/plans/{plan.id}"), plan.claim()) == (404, None)
    assert [made["counts"] for made in plan.gate("p")["decisions"]] == [False, False]
    api.add_user("later", "agent")
    assert seers(api, api.submit([step("a")], "later", plan_id="late")) == {"later", "admin"}


def test_a_rule_shows_an_outside_group_its_gate_and_nothing_else(api):
    api.apply_policy(agents=FINANCE, rules=[LEGAL])
    api.add_user("lookalike", "reviewer", ["Legal", 'x"legal'])
    steps = [pay("big", 500), pay(f"{MARK}-small"), step(f"{MARK}-after", after=["big"], objective=MARK)]
    plan, browser = api.submit(steps, goal="Pay the supplier"), api.signed_in("lawyer")
    gate = plan.gate("big")
    assert [each["id"] for each in api.call("lawyer", "GET", "/gates")["items"]] == [gate["id"]]
    assert (listed(browser.get("/"), "mine"), api.call("lookalike", "GET", "/gates")["items"]) == ([gate["id"]], [])
    assert "lawyer" not in seers(api, plan)

    def assert_leads_nowhere():
        for tail in ("", "argument/", "live/"):
            text = browser.get(page_of(gate, tail)).text
            assert not re.search(rf"{MARK}|/plans/{plan.id}|/edit/|/revoke/|other open gate", text)

    assert_leads_nowhere()
    assert all(part in words(browser.get(page_of(gate))) for part in ("Pay 500.00 USD", "Pay the supplier"))
    plan.edit(gate, {"amount": 400}, "lawyer", 403)
    plan.revoke(gate, "lawyer", 403)
    assert browser.get(page_of(gate, "edit/")).status_code == 403
    assert post(browser, gate).url == page_of(gate)
    assert_leads_nowhere()
    assert plan.claim("big")


def test_a_guest_is_no_any_reviewer_and_a_plan_invites_nobody(api):
    api.apply_policy(agents=FINANCE, rules=[LEGAL, {"id": "any", "tool": "pay", "require": {}}])
    plan = api.submit([pay("big", 500), step("asks", after=[{"kind": "approval", "group": "legal"}])])
    assert plan.decide(plan.gate("big"), who="lawyer")["state"] == "open"
    assert plan.decide(plan.gate("big"), who="finance-1")["state"] == "approved"
    plan.decide(plan.gate("asks"), who="lawyer", status=404)
    assert listed(api.signed_in("admin").get("/?tab=undecidable"), "undecidable") == [plan.gate("asks")["id"]]


def test_an_escalation_invites_when_it_is_due_and_a_new_rule_takes_that_back(api):
    require = {"group": "finance", "escalate": {"after": "1h", "group": "legal"}}
    api.apply_policy(agents=FINANCE, rules=[{**LEGAL, "require": require}])
    path = f"/gates/{api.submit([pay('big', 500)]).gate('big')['id']}"
    assert status(api, "lawyer", path) == 404
    api.wait(3601)
    assert status(api, "lawyer", path) == 200
    api.apply_policy(agents=FINANCE)
    api.wait(1)
    assert status(api, "lawyer", path) == 404


def test_a_rule_can_name_its_agents(api):
    api.apply_policy(rules=[{"id": "no", "agent": "reviewer", "tool": "write", "deny": "Not you"}])
    assert errors(api, [step("w", "write")]) == []
    assert errors(api, [step("w", "write")], "reviewer") == ["policy_denied"]


def test_a_wait_for_a_slot_does_not_name_its_holder(api):
    api.apply_policy(agents=FINANCE, tools={"lock": {"risk": "read", "resources": ["till"]}})
    api.submit([step(MARK, "lock")], plan_id=MARK, goal=MARK).claim()
    plan = api.submit([step("a", "lock")], "reviewer")
    assert plan.step("a")["why"] == "Another step holds till."
    assert MARK not in api.signed_in("reviewer").get(f"/plans/{plan.id}/?step=a").text + str(plan.get())


def test_a_childs_own_team_reads_it_and_neither_decides_nor_steers(api):
    api.add_user("helper", "agent")
    trees.apply_policy(api, {**FINANCE, "helper": {"seen_by": ["legal"]}})
    parent = api.submit([trees.handed()], plan_id="parent", goal=MARK)
    child = trees.child(parent, [pay("p")], plan_id="child")
    team = {"agent", "admin", "finance-1", "finance-2"}
    assert (seers(api, parent), seers(api, child)) == (team, {*team, "helper", "lawyer"})
    gate, browser = child.gate("p"), api.signed_in("lawyer")
    child.decide(gate, who="lawyer", status=403)
    child.edit(gate, {"amount": 4}, "lawyer", 403)
    child.revoke(gate, "lawyer", 403)
    for tail in ("/pause", "/resume", "/cancel", "/close"):
        child.post(tail, {}, 403, "lawyer")
    child.post("/constraints", {"text": "No"}, 403, "lawyer")
    child.post("/versions/1/comments", {"text": "No"}, 403, "lawyer")
    child.post("/triggers", {"reason": "goal_changed", "evidence": "No"}, 403, "lawyer")
    child.replan({"op": "replace", "step": pay("p", 6)}, status=403, who="lawyer")
    assert listed(browser.get("/"), "mine") == []
    for path in ("/plans/child/", "/plans/child/history/", page_of(gate), "/plans/", "/?tab=open", "/audit/"):
        assert not re.search(f"{MARK}|/plans/parent/|plan-cancel|/decide/", browser.get(path).text), path
    assert MARK not in b"".join(api.send("lawyer", "GET", "/plans/child/export?tree=true")).decode()
    assert child.decide(gate, who="finance-1")["state"] == "approved"


def test_rows_and_plans_agree_on_who_sees_a_tree(api):
    api.add_user("helper", "agent")
    links = {"helper": {"delegates_to": ["careful"]}}
    trees.apply_policy(api, {**links, "careful": {"review": "never"}})
    middle = trees.child(api.submit([trees.handed()]), [trees.handed(to="careful")])
    trees.child(middle, [pay("p")], who="careful")
    api.submit([pay("p")], "helper")
    plans, users = list(Plan.objects.select_related("owner").order_by("pk")), list(User.objects.all())
    for root, helper, default in itertools.product([None, ["finance"]], [None, ["legal"]], [None, [], ["legal"]]):
        agents = {"agent": {"seen_by": root}, "helper": {**links["helper"], "seen_by": helper}}
        trees.apply_policy(api, agents, agent_defaults={"seen_by": default})
        for user in users:
            seen = {plan for plan in plans if plan.is_visible_to(user)}
            assert set(Plan.objects.visible_to(user)) == seen
            assert set(Gate.objects.visible_to(user)) == set(Gate.objects.filter(plan__in=seen))
            assert all(plan in seen for plan in plans if plan.parent in seen)
        is_open = root is None and default is None
        assert [plan.is_visible_to(User.objects.get(name="reviewer")) for plan in plans[:3]] == [is_open] * 3


def test_an_allowance_is_granted_by_the_team_and_lapses_with_its_approver(api):
    api.apply_policy(agents=FINANCE, tools=allowances.tools())
    plan = allowances.payments(api, 5, 6)
    gate = allowances.ask(plan)
    plan.decide(gate, who="reviewer", status=404)
    plan.decide(gate, who="finance-1")
    plan.run("s0")
    api.call("admin", "PATCH", "/users/finance-1", {"groups": ["legal"]})
    assert plan.claim() is None


def test_a_guest_cannot_grant_an_allowance_beside_a_call(api):
    api.apply_policy(agents=FINANCE, tools=allowances.tools(), rules=[allowances.rule(group="legal", allowances=True)])
    plan = allowances.payments(api, 30, 31, 5)
    gate, browser = plan.gate("s0"), api.signed_in("lawyer")
    assert "/allow/" not in browser.get(page_of(gate)).text
    assert browser.get(page_of(gate, "allow/")).url == page_of(gate)
    plan.decide(gate, who="lawyer", status=403, allow=[allowances.terms()])
    assert allowances.let_through(plan) == []


def test_an_allowance_shows_whose_approval_has_lapsed(api):
    api.apply_policy(agents=FINANCE, tools=allowances.tools())
    plan, browser = allowances.payments(api, 5), api.signed_in("admin")
    gate = allowances.grant(plan, "finance-1")

    def shown():
        panel, page = words(browser.get(f"/plans/{plan.id}/")), words(browser.get(page_of(gate)))
        counts = [made["counts"] for made in api.call("admin", "GET", f"/gates/{gate['id']}")["decisions"]]
        return counts, "finance-1 no longer counts" in panel, "covers no call" in panel, "No longer counts" in page

    assert shown() == ([True], False, False, False)
    api.call("admin", "PATCH", "/users/finance-1", {"groups": []})
    assert shown() == ([False], True, True, True)
    plan.decide(gate, who="finance-2")
    assert shown() == ([False, True], True, False, True)
    plan.post("/cancel")
    assert shown() == ([True, True], False, False, False)


def test_someone_who_sees_no_plan_is_told_of_teams_and_of_their_own_part(api):
    api.apply_policy(agents=FINANCE, rules=[{**LEGAL, "id": "money", "require": {"group": "finance"}}, LEGAL])
    browser = api.signed_in("lawyer")
    for path in ("/", "/plans/"):
        assert "You are in legal" in words(browser.get(path))
        assert "plangate user add" in words(api.signed_in("admin").get(path))
    api.submit([pay("big", 500)])
    assert "0 of 1 legal" in words(browser.get("/"))
    assert "0 of 1 finance" in words(api.signed_in("finance-1").get("/"))
    assert "Nothing has been decided yet" in words(browser.get("/?tab=decided"))
