"""Trying a policy on past calls, and holding one to its examples."""

import json
from random import Random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from plans.core.analysis.policy_diff import loosened_terms
from plans.core.analysis.policy_tests import load_tested
from plans.core.base.problems import InvalidDocument
from plans.models import Gate
from plans.models.in_force import in_force
from plans.trial import calls
from plans.trial.report import Trial
from tests.support import allowances, trees
from tests.support.api import TOOLS, pay, policy_text, step

DAY = 86400
FREE_PAY = {"pay": {**TOOLS["pay"], "risk": "write"}}


def tried(**fields):
    trial = Trial(load_tested(policy_text(**fields).encode()))
    list(trial.run())
    return json.loads(json.dumps(trial.as_json()))


def changes(**fields):
    return {each["step_id"]: (each["change"], each["loosened"]) for each in tried(**fields)["changes"]}


def terms(*policies):
    return list(loosened_terms(*(load_tested(policy_text(**fields).encode()) for fields in policies)))


def write(id, amount, **fields):
    return step(id, "write", args={"amount": amount}, **fields)


def made(api, *steps, **fields):
    plan = api.submit(list(steps), **fields)
    for each in steps:
        plan.run(each["id"])
    return plan


def rule(tool="write", **fields):
    return {"id": "r", "tool": tool, **({} if "deny" in fields else {"require": {}}), **fields}


def test_it_reports_calls_that_were_made_rejected_or_wait_and_writes_nothing(api):
    plan = api.submit([pay("made", 1), pay("rejected", 2), pay("waits", 3), write("free", 4)])
    plan.run("free")
    plan.decide(plan.gate("made"))
    plan.run("made")
    plan.decide(plan.gate("rejected"), "reject")
    assert (tried()["changes"], tried()["loosens"]) == ([], False)
    with CaptureQueriesContext(connection) as queries:
        report = tried(tools=FREE_PAY, rules=[rule(), rule("put", id="unused")])
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert [(each["step_id"], each["change"], each["waiting"]) for each in report["changes"]] == [
        *[("rejected", "runs", False), ("waits", "runs", True), ("made", "runs", False)],
        ("free", "stops", False),
    ]
    assert (report["calls"], report["waiting"], report["loosens"], report["never_matched"]) == (4, 1, True, ["unused"])
    assert report["changes"][1]["url"].endswith(f"/plans/{plan.id}/?step=waits")
    api.wait(31 * DAY)
    assert not {"made", "rejected", "free"} & set(changes(tools=FREE_PAY, rules=[rule()]))


@pytest.mark.parametrize(
    ("require", "expected"),
    [
        ({"group": "finance", "quorum": 2, "escalate": {"after": "2h", "group": "board"}}, None),
        ({"group": "finance", "quorum": 2, "escalate": {"after": "1h", "group": "board"}}, True),
        ({"group": "finance", "quorum": 3}, False),
        ({"group": "finance"}, True),
        ({"group": "legal", "quorum": 2}, True),
        ({"quorum": 2}, True),
        ({"group": "finance", "quorum": 2, "via": ["passkey"]}, False),
        ({"group": "finance", "quorum": 2, "via": ["passkey", "chat"]}, True),
        ({"group": "finance", "quorum": 2, "allowances": True}, True),
    ],
)
def test_other_people_are_a_loosening_unless_they_include_the_old(api, require, expected):
    old = {"group": "finance", "quorum": 2, "escalate": {"after": "2h", "group": "board"}}
    api.apply_policy(tools=allowances.tools(), rules=[rule("pay", require=old)])
    api.submit([pay("p")])
    found = changes(tools=allowances.tools(), rules=[rule("pay", id="renamed", require=require)])
    assert found == ({} if expected is None else {"p": ("other_people", expected)})


def test_refusals_either_way(api):
    made(api, write("w", 5))
    api.apply_policy(rules=[rule("pay", deny="No")])
    api.call("agent", "POST", "/calls", {"tool": "pay", "args": {"amount": 1}, "call_id": "denied", "plan_id": "run"})
    assert sorted(changes(rules=[rule(deny="No")]).values()) == [("refused", False), ("stops", True)]
    for tool in ({"args_schema": {"required": ["to"]}}, {"capabilities": ["bank"]}):
        tools = {"write": {"risk": "write", **tool}}
        assert changes(tools=tools, agent_defaults={"capabilities": []})["w"] == ("refused", False)


def test_what_the_plan_itself_asks_for_still_holds(api):
    api.submit([pay("asks", after=[{"kind": "approval"}])])
    plan = made(api, write("narrow", 1, allowed_capabilities=[]), write("wide", 2), step("z"), open=True)
    plan.replan({"op": "insert", "step": step("later")})
    tools = {**FREE_PAY, "write": {"risk": "write", "capabilities": ["bank"]}}
    assert changes(tools=tools) == {"narrow": ("refused", False)}


def test_review_and_repeats_count(api):
    plan = api.submit([write("w", 1)], "careful")
    plan.decide(plan.gate(kind="review"))
    plan.run("w")
    assert changes(agents={"careful": {"review": "never"}}) == {"w": ("runs", True)}
    plan = api.submit([write("once", 2), write("again", 2, after=["once"])])
    plan.run("once")
    assert changes(tools={"write": {"risk": "write", "repeatable": True}}) == {"again": ("runs", True)}


def test_totals_reach_back_past_the_period_and_count_waiting_calls_in_turn(api):
    made(api, write("old", 60))
    api.wait(40 * DAY)
    made(api, write("new", 50))
    total = {"sum": "args.amount", "when": "total > 100"}
    assert changes(rules=[rule(**total, window="30d")]) == {}
    assert changes(rules=[rule(**total, window="50d")]) == {"new": ("stops", False)}
    api.submit([pay("a", 40), pay("b", 41), pay("c", 42)])
    assert set(changes(tools=FREE_PAY, rules=[rule("pay", **total)])) == {"a", "b"}


@pytest.mark.parametrize(
    ("rules", "schema"),
    [
        ([rule("pay", id="cap", when="args.amount > 100", deny="No")], {}),
        ([rule("pay", id="cap", sum="args.amount", when="total > 100", deny="No")], {}),
        ([], {"properties": {"amount": {"maximum": 100}}}),
    ],
)
def test_a_waiting_call_that_would_be_refused_hides_no_loosening_behind_it(api, rules, schema):
    api.submit([pay("a", 40), pay("b", 900), pay("c", 41), pay("d", 15)])
    rules = [rule("pay", sum="args.amount", when="total > 90"), *rules]
    found = changes(tools={"pay": {"risk": "write", "args_schema": schema}}, rules=rules)
    assert found == {"a": ("runs", True), "b": ("refused", False), "c": ("runs", True)}


def lead(**terms):
    return {"agents": {"lead": terms}}


def tree(**helper):
    above = {"lead": {"seen_by": "finance", "delegates_to": "mid"}, "mid": {"delegates_to": ["low", "mid"]}}
    return {"agents": {**above, "low": helper}}


@pytest.mark.parametrize(
    ("tight", "loose", "words"),
    [
        (lead(capabilities="a"), lead(capabilities=["a", "b"]), "The grant of lead would gain b."),
        (lead(capabilities=[]), {}, "The grant of lead would hold every capability."),
        (lead(), lead(delegates_to="helper"), "lead could delegate to helper."),
        (lead(delegated_only=True), lead(), "lead could start plans of its own."),
        ({"limits": {"max_cost": 5}}, {}, "The limit max_cost would be lifted."),
        ({}, {"limits": {"max_delegation": 4}}, "The limit max_delegation would rise from 3 to 4."),
        ({}, {"tools": {"read": {"risk": "read", "keep_output": True}}}, "The output of read would be kept whole."),
        ({}, {"tools": allowances.tools()}, "Allowances for pay could be granted, of up to 200 calls and 8 h."),
        (
            {"tools": allowances.tools(allowances={"max_calls": 200, "expires": "1h"})},
            {"tools": allowances.tools()},
            "Allowances for pay could grow to 200 calls and 8 h.",
        ),
    ],
)
def test_a_term_is_loosened_one_way_and_not_the_other(tight, loose, words):
    assert (terms(tight, loose), terms(loose, tight)) == ([words], [])


def test_to_give_a_helper_a_team_opens_the_work_that_it_does_for_another():
    assert terms(tree(), tree(seen_by=["finance", "support"])) == [
        "Work that lead delegates would be shown to support."
    ]
    assert terms(tree(seen_by="support"), tree(seen_by="support")) == []


def test_its_totals_are_those_that_the_runtime_had(api, monkeypatch):
    """The runtime judges random calls under the rule. A trial of it against no rule must stop just the same ones."""
    monkeypatch.setattr(calls, "BATCH", 7)
    api.add_user("helper", "agent")
    rules = [rule(sum="args.amount", per="args.to", when="total > 100", window="1h")]
    trees.apply_policy(api, rules=rules)
    random = Random(1)
    for number in range(12):
        steps = [step(f"s{number}-{n}", "write", [f"s{number}-{n - 1}"][:n]) for n in range(2)]
        for each in steps:
            each["args"] = {"amount": random.randrange(20, 70), "to": random.choice("ab"), "n": each["id"]}
        who = random.choice(["agent", "helper", None])
        plan = api.submit(steps, who) if who else trees.child(api.submit([trees.handed()]), steps)
        for each in steps:
            if gate := plan.gate(each["id"]):
                plan.decide(gate)
            plan.run(each["id"])
        api.wait(random.choice([1, 1, 2500]))
    stopped = {gate.step.step_id: gate.requires[0]["why"] for gate in Gate.objects.all()}
    trees.apply_policy(api)
    found = {each["step_id"]: each["after"]["why"] for each in tried(agents=trees.AGENTS, rules=rules)["changes"]}
    assert (found, 4 < len(found) < 20) == (stopped, True)


def test_a_childs_calls_are_judged_under_its_chain(api):
    api.add_user("helper", "agent")
    trees.apply_policy(api)
    trees.child(api.submit([trees.handed()]), [write("below", 1)]).run("below")
    made(api, write("own", 1), who="helper")
    assert changes(agents=trees.AGENTS, rules=[rule(agent="agent")]) == {"below": ("stops", False)}
    narrowed = {**trees.AGENTS, "agent": {**trees.AGENTS["agent"], "capabilities": []}}
    assert set(changes(agents=narrowed, tools={"write": {"risk": "write", "capabilities": ["x"]}})) == {"below"}
    assert changes() == dict.fromkeys(("part", "below"), ("refused", False))


def test_it_looks_nothing_up_and_says_what_it_could_not_work_out(api, outside):
    made(api, write("w", 1))
    tools = {"order": outside.tool("/order", "read", lambda call: (200, {}))}
    tools["write"] = {"risk": "write", "context": {"order": {"tool": "order"}}}
    report = tried(tools=tools, rules=[rule(when="context.order.late")])
    assert [(each["rule"], each["calls"], each["step_id"]) for each in report["not_worked_out"]] == [("r", 1, "w")]
    assert (report["changes"][0]["change"], outside.calls_to("/order")) == ("stops", [])


def test_no_schema_can_guess_a_secret_and_terms_can_be_loosened_too(api):
    def tools(**schema):
        return {"write": {"risk": "write", "secret": ["pin"], "args_schema": schema}}

    api.apply_policy(tools=tools(), agents={"agent": {"seen_by": ["finance"]}})
    made(api, step("w", "write", args={"pin": "1234"}))
    assert [changes(tools=tools(properties={"pin": {"const": guess}})) for guess in ("1234", "9")] == [{}, {}]
    assert changes(tools=tools(required=["to"])) == {"w": ("refused", False)}
    report = tried(self_approval="allow", edited_by="two_admins")
    assert (len(report["loosened_terms"]), report["loosens"], report["changes"]) == (4, True, [])


def test_a_policy_that_fails_an_example_is_refused(api):
    rules = [rule("pay", sum="args.amount", when="total > 100", require={"group": "finance", "quorum": 2})]
    good = [
        {"tool": "read", "expect": "runs"},
        {"tool": "pay", "args": {"amount": 5}, "earlier": 99, "expect": "stops", "group": "finance", "quorum": 2},
        {"tool": "pay", "expect": "refused"},
    ]
    api.apply_policy(rules=rules, examples=good)
    number = in_force().number
    with pytest.raises(InvalidDocument) as refusal:
        api.apply_policy(rules=rules, examples=[*good, {**good[1], "earlier": 0}])
    ((code, path, message),) = [(each.code, each.path, each.message) for each in refusal.value.problems]
    assert (code, path, in_force().number) == ("example_failed", ("examples", 3), number)
    assert message.startswith("This call to pay should stop for 2 from finance, but it needs 1 reviewer.")


def test_handing_a_teams_calls_to_an_outside_group_loosens_them(api):
    team = {"agents": {"agent": {"seen_by": ["finance"], "review": "never"}}}
    api.apply_policy(**team)
    api.submit([pay("p")])
    for group, is_loosened in (("platform", True), ("finance", False)):
        found = changes(**team, rules=[{"id": "r", "tool": "pay", "require": {"group": group}}])
        assert found.get("p", ("", False))[1] == is_loosened
    assert changes(agents={"agent": {"seen_by": ["legal"], "review": "never"}}) == {"p": ("other_people", True)}


def test_a_narrower_team_changes_the_calls_that_any_reviewer_could_approve(api):
    api.submit([pay("p")])
    assert changes(agents={"agent": {"seen_by": ["finance"], "review": "never"}}) == {"p": ("other_people", False)}


def test_it_tells_of_an_allowance_that_would_end_and_of_its_calls(api):
    def most(calls):
        return {"tools": {"pay": {**TOOLS["pay"], "allowances": {"max_calls": calls, "expires": "8h"}}}}

    api.apply_policy(**most(50))
    plan = api.submit([pay("p", 5)])
    terms = {"tool": "pay", "args": {"amount": {"max": 9}, "currency": {"any": True}}, "max_calls": 9, "expires": "1h"}
    plan.decide(gate := plan.post("/allowances", terms, 201))
    assert plan.states() == {"p": "ready"}
    assert (changes(**most(9)), changes(**most(8))) == ({}, {"p": ("other_people", False)})
    assert tried(**most(8))["ends"][0].startswith(f"Allowance {gate['id']} would end.")
