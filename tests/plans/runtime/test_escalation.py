"""Several levels of escalation, and the default for gates that no rule covers."""

import json

import pytest

from plans.core.analysis.policy_diff import loosened_terms
from plans.core.analysis.verdict_diff import VerdictSummary, verdict_change
from plans.core.evaluation.evaluator import NeedsApproval
from plans.core.evaluation.quorum import Requirement
from plans.core.policy.document import Policy
from plans.core.verify.authority import Authority
from tests.support.api import pay, step
from tests.support.pages import listed, page_of, payment, words

HOUR = 3600
LEVELS = [{"after": "3h", "group": "board"}, {"after": "1h", "group": "legal"}]
DEFAULTS = {"expires": "4h", "escalate": LEVELS}


def rules(escalate=LEVELS):
    return [{"id": "pay", "tool": "pay", "require": {"group": "finance", "escalate": escalate}}]


@pytest.fixture(autouse=True)
def people(api):
    api.add_user("lawyer", "reviewer", ["legal"])
    api.add_user("chair", "reviewer", ["board"])


def escalations(plan):
    return [event["data"]["groups"] for event in plan.events("gate.escalated")]


def objections(events):
    authority = Authority()
    return [cause for event in events if (cause := authority.objection(event, json.dumps(event["data"])))]


def test_each_level_may_decide_from_its_own_time(api):
    api.apply_policy(rules=rules())
    plan, gate = payment(api)
    [required] = gate["requires"]
    assert (required["escalate_after"], required["escalate_to"]) == (HOUR, "legal")
    assert required["escalate_further"] == [{"after": 3 * HOUR, "group": "board"}]
    pages = {name: api.signed_in(name) for name in ("lawyer", "chair")}
    assert "From 3 h after it opened, board may decide too" in words(pages["chair"].get(page_of(gate)))
    assert "After 1 h, legal may decide too. After 3 h, board may" in words(pages["chair"].get("/policy/"))

    def waits_for():
        return [name for name, page in pages.items() if listed(page.get("/"), "mine")]

    assert waits_for() == []
    api.wait(HOUR)
    assert waits_for() == ["lawyer"]
    plan.decide(gate, who="chair", status=403)
    api.wait(2 * HOUR)
    assert waits_for() == ["lawyer", "chair"]
    plan.decide(gate, who="chair")
    plan.run("pay")
    assert escalations(plan) == [["finance", "legal"], ["board", "finance", "legal"]]
    assert plan.events("gate.approved")[0]["data"]["approvers"] == {"chair": ["board"]}


def test_the_verifier_holds_an_approval_to_the_time_of_its_level(api):
    api.apply_policy(rules=rules())
    plan, gate = payment(api)
    api.wait(HOUR)
    api.wait(2 * HOUR)
    plan.decide(gate, who="chair")
    events, first_level = plan.events(), plan.events("gate.escalated")[0]["at"]
    assert objections(events) == []
    early = [event | {"at": first_level} if event["type"] == "gate.decided" else event for event in events]
    assert "comes from none of the groups" in objections(early)[0]


def test_a_level_outside_the_team_sees_the_gate_only_from_its_time(api):
    api.apply_policy(rules=rules(), agents={"agent": {"seen_by": ["finance"]}})
    api.reader = "admin"
    _, gate = payment(api)
    for seconds, statuses in ((0, [404, 404]), (HOUR, [200, 404]), (2 * HOUR, [200, 200])):
        api.wait(seconds)
        assert [api.send(who, "GET", f"/gates/{gate['id']}").status_code for who in ("lawyer", "chair")] == statuses


def test_the_default_escalates_and_expires_a_review_and_a_high_call(api):
    api.apply_policy(gate_defaults=DEFAULTS)
    plans = [api.submit([step("a"), step("b")], "careful"), payment(api)[0]]
    assert "A gate that no rule covers expires after 4 h" in words(api.signed_in("viewer").get("/policy/"))
    for seconds in (HOUR, 2 * HOUR, HOUR):
        api.wait(seconds)
    for plan in plans:
        assert escalations(plan) == [["legal"], ["board", "legal"]]
        assert (len(plan.gates("expired")), plan.gates("approved"), plan.events("attempt.started")) == (1, [], [])


def test_the_default_leaves_a_gate_that_a_rule_covers(api):
    api.apply_policy(gate_defaults=DEFAULTS, rules=rules([]))
    plan, _ = payment(api, after=[{"kind": "approval", "group": "finance"}])
    api.wait(5 * HOUR)
    assert (escalations(plan), len(plan.gates())) == ([], 1)


def test_a_call_in_doubt_escalates_and_never_expires(api):
    api.apply_policy(gate_defaults=DEFAULTS)
    plan = api.submit([step("a", "write")])
    plan.fail(plan.claim("a"), "unknown")
    api.wait(HOUR)
    api.wait(1000 * HOUR)
    assert plan.gate("a", "in_doubt")["expires_at"] is None
    assert escalations(plan) == [["legal"], ["board", "legal"]]


def test_the_default_brings_in_nobody_from_outside_the_team(api):
    api.add_user("insider", "reviewer", ["legal", "shop"])
    api.apply_policy(gate_defaults=DEFAULTS, agents={"agent": {"seen_by": ["shop", "finance"]}})
    api.reader = "admin"
    plan = api.submit([pay("high"), step("asked", after=[{"kind": "approval", "group": "finance"}])])
    plan.decide(plan.gate("asked"), who="insider", status=403)
    api.wait(HOUR)
    for gate in plan.gates():
        plan.decide(gate, who="lawyer", status=404)
    assert api.call("lawyer", "GET", "/gates")["items"] == []
    assert plan.decide(plan.gate("asked"), who="insider")["state"] == "approved"


@pytest.mark.parametrize(
    ("levels", "is_loosened"),
    [
        (LEVELS[::-1], None),
        (LEVELS[1], False),
        ([{"after": "4h", "group": "board"}, LEVELS[1]], False),
        ([{"after": "2h", "group": "board"}, LEVELS[1]], True),
        ([*LEVELS, {"after": "9h", "group": "anyone"}], True),
    ],
)
def test_a_new_or_sooner_level_loosens_a_policy(levels, is_loosened):
    def verdict(escalate):
        [rule] = Policy.parse({"rules": rules(escalate)}).rules
        return VerdictSummary(NeedsApproval([Requirement.of(rule, "")], []))

    change = verdict_change(verdict(LEVELS), verdict(levels))
    assert (change and change.is_loosened) == is_loosened
    old, new = (Policy.parse({"gate_defaults": {"escalate": each}}) for each in (LEVELS, levels))
    assert len(list(loosened_terms(old, new))) == bool(is_loosened)


def test_a_level_that_cannot_help_is_warned_of(api):
    api.apply_policy(gate_defaults={"expires": "2h", "escalate": [*LEVELS, {"after": "5m", "group": "legl"}]})
    said = words(api.signed_in("admin").get("/policy/"))
    assert "The gate expires before it would escalate to board." in said
    assert "No active user is in the group 'legl'" in said
