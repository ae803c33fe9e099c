"""A policy that learns from decisions, and that people change without its text."""

import html
import json
import re

import pytest
import yaml

from accounts.models import User
from accounts.users import change_user
from approvals.policy_admin.policy_warnings import policy_warnings
from audit.purge import purge
from plans.core.analysis.policy_tests import load_tested
from plans.core.base.problems import InvalidDocument
from plans.models import Gate, Plan, PolicyVersion, SpotCheck
from plans.models.in_force import in_force
from plans.runtime.actions.apply_policy import apply_policy
from tests.plans.trial.test_trial import tried
from tests.support import allowances
from tests.support.amendments import TOKEN, amend
from tests.support.api import policy_text, step
from tests.support.evidence import LOOKUP, Talk, user
from tests.support.pages import page_of, words
from tests.support.passkeys import holder

pytestmark = pytest.mark.slow

POLICY = """\
review: never  # as agreed
edited_by: one_admin
values:
  limit: {value: 100, min: 0, max: 500, set_by: finance}  # what a clerk may do
  countries: {value: [DE], choices: [DE, FR], set_by: finance}
tools:
  refund: {risk: write, repeatable: true}
rules:
  - id: large
    text: Refunds over {values.limit} need a person
    tool: refund
    when: args.amount > values.limit
    require: {}
"""
LITERAL = POLICY.replace("{values.limit}", "100").replace("values.limit", "100")


@pytest.fixture
def api(api):
    apply_policy(POLICY.encode())
    return api


def ask(api, amount, tool="refund", owner="agent"):
    return Talk(api, owner).ask(tool, {"amount": amount})


def decide(api, amounts, decision="approve", tool="refund", who="reviewer", owner="agent"):
    talk = Talk(api, owner)
    for amount in amounts:
        talk.decide(talk.ask(tool, {"amount": amount})["gate"], decision, who, comment="Not this customer")


def text_of(response):
    return b"".join(response.streaming_content).decode() if response.streaming else response.text


def put(api, who, value, status=200, name="limit"):
    return api.call(who, "PUT", f"/policy/values/{name}", {"value": value, "why": "Prices went up"}, status)


def suggested(api, who="admin"):
    return api.call(who, "GET", "/suggestions")["items"]


def test_the_trial_puts_stopped_calls_first_with_the_persons_words(api):
    decide(api, [254], "reject")
    decide(api, [150])
    talk = Talk(api)
    talk.edit(talk.ask("refund", {"amount": 200})["gate"], {"amount": 20})
    api.call("admin", "POST", f"/gates/{ask(api, 210)['gate']['id']}/revoke", {"comment": "Twice"})
    ask(api, 220)
    changes = tried(tools={"refund": {"risk": "write", "repeatable": True}})["changes"]
    assert sorted(each["decided"] for each in changes[:3]) == ["edited", "rejected", "revoked"]
    assert {each["decided"] for each in changes[3:]} == {"approved", None}
    assert "reviewer rejected it: Not this customer" in [each["said"] for each in changes]


def test_the_trial_counts_a_waiting_call_that_was_amended_as_stopped(api):
    plan = api.submit([step(f"r{n}", "refund", args={"amount": n}) for n in (150, 160, 170)])
    plan.decide(amend(plan, drop=["r150"], step_args={"r160": {"amount": 16}}))
    changes = tried(tools={"refund": {"risk": "write", "repeatable": True}})["changes"]
    assert {each["step_id"]: each["decided"] for each in changes} == {"r150": "revoked", "r160": "edited", "r170": None}


def test_overruling_people_takes_a_confirmation_of_just_those_calls(api):
    decide(api, [254], "reject")
    admin, form = api.signed_in("admin"), {"text": POLICY.replace("value: 100", "value: 300"), "reason": "Why not"}
    form |= {"version": in_force().number, "step": "apply"}
    refused = admin.post("/policy/edit/", form)
    confirm = re.search(r'name="confirm" value="(\w+)"', text_of(refused))[1]
    decide(api, [255], "reject")
    again = admin.post("/policy/edit/", form | {"confirm": confirm})
    assert (refused.status_code, again.status_code, in_force().text) == (409, 409, POLICY)
    confirm = re.search(r'name="confirm" value="(\w+)"', text_of(again))[1]
    assert admin.post("/policy/edit/", form | {"confirm": confirm}).status_code == 302


def test_a_value_is_set_by_its_group_inside_its_bounds_and_the_text_is_kept(api):
    for who, value, status in [("reviewer", 175, 403), ("admin", 175, 403), ("agent", 175, 403)]:
        put(api, who, value, status)
    for value in (501, -1, True, "175", None, [175]):
        put(api, "finance-1", value, 422)
    put(api, "finance-1", ["DE", "US"], 422, "countries")
    put(api, "finance-1", ["DE", "FR", "DE"], 422, "countries")
    put(api, "finance-1", 1, 404, "absent")
    put(api, "finance-1", 175.5)
    put(api, "finance-2", ["DE", "FR"], name="countries")
    assert in_force().text == POLICY.replace("value: 100", "value: 175.5").replace("value: [DE]", "value: [DE, FR]")
    assert ask(api, 170)["state"] == "run"
    assert ask(api, 180)["gate"]["requires"][0]["why"] == "Refunds over 175.5 need a person."
    change_user(None, User.objects.get(name="finance-1"), groups=[])
    put(api, "finance-1", 10, 403)


@pytest.mark.parametrize(
    "policy",
    [
        POLICY.replace("  # what", "\t# what"),
        json.dumps(yaml.safe_load(POLICY), indent="\t"),
        POLICY.replace("\n", "\r\n"),
    ],
    ids=["tab", "json", "crlf"],
)
def test_a_value_is_set_however_the_text_is_spaced(api, policy):
    apply_policy(policy.replace("need a person", f"need a person ({len(policy)})").encode())
    put(api, "finance-1", 175)
    assert ask(api, 170)["state"] == "run"


def test_a_new_limit_keeps_the_total_of_purged_calls(api):
    rule = "    sum: args.amount * values.rate\n    window: 1d\n    when: total >"
    apply_policy(
        POLICY.replace("    when: args.amount >", rule).replace("values:", "values:\n  rate: {value: 2}").encode()
    )
    plan = api.submit([step("r", "refund", args={"amount": 45})])
    plan.run("r")
    purge(Plan.objects.get(plan_id=plan.id))
    put(api, "finance-1", 95)
    assert ask(api, 5)["state"] == "waiting"


def test_a_secret_in_the_reason_for_a_value_is_not_stored(api):
    api.call("finance-1", "PUT", "/policy/values/limit", {"value": 175, "why": f"Checked with {TOKEN}"})
    assert PolicyVersion.objects.latest("number").why == "Checked with [secret]"


def test_a_lower_value_reaches_a_call_that_has_not_started(api):
    plan = api.submit([{"id": "r", "tool": "refund", "args": {"amount": 90}}])
    put(api, "finance-1", 50)
    assert plan.claim() is None


def test_a_value_is_changed_only_in_a_way_that_its_rules_accept(api):
    apply_policy(POLICY.replace("require: {}", "require: {via: [passkey]}").encode())
    ada, path = holder(api, "finance-1"), "/policy/values/limit/?try=1&value=175"
    assert put(api, "finance-1", 175, 403)["code"] == "stronger_proof_needed"
    fields = {"version": in_force().number, "reason": "Prices"}
    assert ada.client.post(path, fields).status_code == 403
    ada.signed(path, **fields, sign="apply")
    assert in_force().policy.values["limit"].value == 175


def test_a_file_that_would_undo_a_persons_change_says_so(api):
    put(api, "finance-1", 175)
    (warning,) = policy_warnings(load_tested(POLICY.encode()), POLICY, in_force().policy)
    assert "undoes a change by finance-1, who set limit to 175" in warning.message


@pytest.mark.parametrize(
    ("old", "new"),
    [("> values.limit", "> values.limt"), ("{values.limit}", "{values.lmit}"), (" max: 500,", ""), ("[DE],", "[US],")],
)
def test_a_value_that_leads_nowhere_or_has_no_bounds_is_refused(old, new):
    with pytest.raises(InvalidDocument):
        load_tested(POLICY.replace(old, new).encode())


def test_a_reviewers_trial_has_only_their_teams_calls(api):
    apply_policy(f"{POLICY}agents:\n  careful: {{seen_by: [legal]}}\n".encode())
    ask(api, 151), ask(api, 152, owner="careful")
    page = text_of(api.signed_in("finance-1").get("/policy/values/limit/?try=1&value=175"))
    assert ("amount 151" in page, "amount 152" in page, "It loosens 1 call" in page) == (True, False, True)


@pytest.mark.parametrize("policy", [POLICY, LITERAL], ids=["named", "literal"])
def test_a_threshold_rises_as_far_as_the_evidence_goes(api, policy):
    apply_policy(policy.encode())
    decide(api, range(101, 130))
    assert suggested(api) == []
    decide(api, [130, 131, 400])
    (found,) = suggested(api)
    assert (found["saves"], round(found["error_rate"], 2), suggested(api, "viewer")[0]["policy"]) == (31, 0.09, None)
    assert found["policy"] == (
        policy.replace("value: 100", "value: 131")
        if policy is POLICY
        else policy.replace("r 100", "r 131").replace("> 100", "> 131")
    )
    assert "Apply" in text_of(api.signed_in("admin").get(f"/policy/suggestions/{found['id']}/"))
    Gate.objects.filter(summary__endswith="amount 110").update(revoked=True)
    assert suggested(api) == []


def test_nothing_is_loosened_for_a_high_tool_and_a_suggestion_can_be_dismissed(api):
    api.apply_policy(
        review="risky",
        tools={"note": {"risk": "write"}},
        rules=[{"id": "r", "tool": "pay", "when": "args.amount > 1", "require": {}}],
    )
    decide(api, range(2, 32), tool="pay")
    decide(api, range(30), tool="note")
    (found,) = suggested(api)
    assert (found["kind"], json.loads(found["policy"])["tools"]["note"]["review_calls"]) == ("stop_asking", False)
    assert api.signed_in("reviewer").post(f"/policy/suggestions/{found['id']}/dismiss/").status_code == 403
    api.signed_in("admin").post(f"/policy/suggestions/{found['id']}/dismiss/")
    assert suggested(api) == []
    apply_policy(found["policy"].encode())
    assert [ask(api, 99, "note", owner)["state"] for owner in ("agent", "careful")] == ["run", "waiting"]


def test_a_suggestion_counts_only_the_decisions_that_its_reader_may_see(api):
    apply_policy(f"{POLICY}agents:\n  agent: {{seen_by: [finance]}}\n".encode())
    decide(api, range(1000, 1010), "reject", who="finance-1")
    assert [len(suggested(api, who)) for who in ("reviewer", "finance-1")] == [0, 1]


def test_a_threshold_stays_under_a_call_that_was_amended_away(api):
    decide(api, range(101, 132))
    assert suggested(api)
    amend(api.submit([step("r", "refund", args={"amount": 110})]), step_args={"r": {"amount": 10}})
    assert suggested(api) == []


def test_a_threshold_stays_under_what_another_team_rejected_of_another_tool_in_its_pattern(api):
    rule = {"id": "large", "tool": "bank.*", "when": "args.amount > 100", "require": {}}
    api.apply_policy(tools={"bank.*": {"risk": "write"}}, rules=[rule], agents={"careful": {"seen_by": ["finance"]}})
    decide(api, range(101, 132), tool="bank.refund")
    assert suggested(api, "reviewer")
    decide(api, [110], "reject", "bank.wire", "finance-1", "careful")
    assert suggested(api, "reviewer") == []


@pytest.mark.parametrize("kept", ["", "  - {id: interns, agent: careful, tool: refund, require: {}}\n"])
def test_only_a_rule_with_decisions_of_its_own_stops_asking(api, kept):
    apply_policy((POLICY.replace("    when: args.amount > values.limit\n", "") + kept).encode())
    decide(api, range(30))
    (found,) = suggested(api)
    apply_policy(found["policy"].encode())
    assert [rule.id for rule in in_force().policy.rules] == (["interns"] if kept else [])


def test_what_people_always_reject_is_refused(api):
    decide(api, [150, 300])
    decide(api, [200, *range(1000, 1010)], "reject")
    (found,) = suggested(api)
    apply_policy(found["policy"].encode())
    assert [ask(api, amount)["state"] for amount in (50, 999, 1000)] == ["run", "waiting", "refused"]


def test_a_spot_check_shows_the_evidence_and_counts_as_a_rejection(api):
    api.apply_policy(tools={"refund": {"risk": "write"}}, spot_check=1)
    talk = Talk(api)
    talk.make("read", {})
    talk.decide(talk.ask("pay", {"amount": 5}, call_id="p")["gate"])
    talk.make("pay", {"amount": 5}, call_id="p")
    made = talk.make("refund", {"amount": 95}, messages=[user("I want 59 back")], on_behalf_of="finance-1")
    (check,) = api.call("reviewer", "GET", "/spot-checks")["items"]
    assert (check["step_id"], api.call("agent", "GET", "/spot-checks")["items"]) == (made["step_id"], [])
    browser, path = api.signed_in("reviewer"), f"/spot-checks/{check['id']}/"
    assert "Spot checks 1" in words(browser.get("/"))
    assert re.search("I want 59 back.*95.*Found nowhere", words(browser.get(path)))
    assert api.signed_in("finance-1").post(path, {"verdict": "fine"}).status_code == 403
    assert browser.post(path, {"verdict": "should_have_asked"}).status_code == 422
    assert browser.post(path, {"verdict": "should_have_asked", "comment": "Digits swapped"}).status_code == 302
    api.call("admin", "POST", f"/spot-checks/{check['id']}/verdict", {"verdict": "fine"}, 409)
    assert talk.events("spot_check.judged")[0]["actor"] == "reviewer"
    assert "1 of 1" in words(browser.get("/insights/"))
    api.apply_policy(tools={"refund": {"risk": "high"}})
    assert [each["decided"] for each in tried(tools={"refund": {"risk": "write"}})["changes"]] == ["rejected"]


def test_a_second_person_with_the_same_verdict_is_on_record_once(api):
    api.apply_policy(spot_check=1)
    plan = api.submit([step("w", "write")])
    plan.run("w")
    for who, comment in [("reviewer", "Wrong payee"), ("reviewer", "Wrong payee"), ("admin", "Wrong day too")]:
        body = {"verdict": "should_have_asked", "comment": comment}
        api.call(who, "POST", f"/spot-checks/{SpotCheck.objects.get().pk}/verdict", body)
    assert [each["data"]["comment"] for each in plan.events("spot_check.judged")] == ["Wrong payee", "Wrong day too"]


def test_should_have_asked_ends_the_allowance(api):
    api.apply_policy(tools=allowances.tools(), spot_check=1)
    plan = allowances.payments(api, 5, 6)
    allowances.grant(plan)
    plan.run("s0")
    body = {"verdict": "should_have_asked", "comment": "Wrong payee"}
    api.call("reviewer", "POST", f"/spot-checks/{SpotCheck.objects.get().pk}/verdict", body)
    assert plan.claim() is None


def test_spot_checks_follow_teams_and_a_tools_own_share(api):
    api.apply_policy(
        tools={"put": {"risk": "write", "spot_check": 0}}, spot_check=1, agents={"agent": {"seen_by": ["finance"]}}
    )
    Talk(api).make("write", {}), Talk(api).make("put", {})
    assert [len(api.call(who, "GET", "/spot-checks")["items"]) for who in ("reviewer", "finance-1")] == [0, 1]
    assert api.signed_in("reviewer").get(f"/spot-checks/{SpotCheck.objects.get().pk}/").status_code == 404


def test_a_hint_fills_the_form_and_decides_nothing(api):
    hint = {"description": "Lists <b>files</b>", "annotations": {"readOnlyHint": True}}
    assert Talk(api).ask("files.list", {}, tool_hint=hint)["state"] == "refused"
    Talk(api).ask("*", {}, tool_hint=hint)
    admin = api.signed_in("admin")
    assert re.findall(r"rate/\?tool=([^\"]+)", admin.get("/policy/").text) == ["files.list"]
    form = admin.get("/policy/rate/?tool=files.list").text
    assert (bool(re.search('value="reads"[^>]*checked', form)), "Lists &lt;b&gt;" in form) == (True, True)
    assert api.signed_in("reviewer").get("/policy/rate/?tool=files.list").status_code == 403


@pytest.mark.parametrize(
    ("rating", "states"),
    [
        ({"mode": "runs"}, ["run", "run"]),
        ({"mode": "asks", "group": "finance"}, ["waiting", "waiting"]),
        ({"mode": "over", "number_argument": 'the "sum"', "limit": "100"}, ["run", "waiting"]),
        ({"mode": "outside", "text_argument": "in", "allowed": "DE\r\nNO"}, ["run", "waiting"]),
    ],
)
def test_a_rating_does_what_it_says_and_keeps_the_rest(api, rating, states):
    apply_policy(POLICY.replace("review: never", "review: always").encode())
    calls, admin = [{'the "sum"': 100, "in": "NO"}, {'the "sum"': 101, "in": "US"}], api.signed_in("admin")
    Talk(api).ask("ship", calls[0])
    page = text_of(admin.get("/policy/rate/", {"tool": "ship", **rating}))
    text = html.unescape(re.search(r'name="text" value="([^"]*)"', page)[1])
    admin.post("/policy/edit/", {"text": text, "version": in_force().number, "step": "apply", "reason": "Rated"})
    assert "# what a clerk may do" in in_force().text
    assert [Talk(api).ask("ship", args)["state"] for args in calls] == states


@pytest.mark.parametrize(
    ("tool", "is_warned"),
    [({"risk": "high"}, True), ({"risk": "write"}, True), ({"risk": "write", "review_calls": False}, False)],
)
def test_a_rule_that_can_have_no_effect_is_warned_of(api, tool, is_warned):
    rule = {"id": "large", "tool": "refund", "when": "args.amount > 100", "require": {}}
    api.apply_policy(review="risky", tools={"refund": tool}, rules=[rule])
    assert ("no_effect" in [each.code for each in policy_warnings(in_force().policy)]) is is_warned
    assert (ask(api, 40)["state"] == "waiting") is is_warned


def test_a_new_window_that_reads_context_is_warned_of_and_named_at_the_gate(api):
    Talk(api).make("refund", {"order_id": "W1", "amount": 5})
    tools = {"refund": {"risk": "write", "context": LOOKUP}, "get_order": {"risk": "read"}}
    rule = {"id": "monthly", "tool": "refund", "sum": "args.amount", "per": "context.order.customer", "window": "30d"}
    policy = {"tools": tools, "rules": [rule | {"when": "total > 500", "require": {}}]}
    assert "earlier calls were made without" in tried(**policy)["warnings"][0]
    api.apply_policy(**policy)
    talk = Talk(api)
    talk.make("get_order", {"order_id": "W2"}, {"customer": "C2"})
    assert "an earlier call lacks the context" in talk.ask("refund", {"order_id": "W2", "amount": 5})["why"] + str(
        talk.gates()
    )


def test_formats_reach_nested_arguments_and_a_long_call_has_a_headline(api):
    api.apply_policy(tools={"order": {"risk": "high", "formats": {"lines[].price": {"money": "{currency}"}}}})
    args = {"currency": "EUR", "lines": [{"price": 1240.5}], "notes": "word " * 40, "path": "/shop/orders"}
    gate = Talk(api).ask("order", args)["gate"]
    assert gate["summary"] == "Call order with path /shop/orders, currency EUR, …"
    assert "1,240.50 EUR" in words(api.signed_in("viewer").get(page_of(gate)))


@pytest.mark.parametrize("formats", [{"amont": "money"}, {"to": "money"}, {"to.name": "code"}, {"to": {"before": "x"}}])
def test_a_format_that_can_never_apply_is_an_error(formats):
    schema = {"properties": {"amount": {"type": "number"}, "to": {"type": "string"}}, "additionalProperties": False}
    with pytest.raises(InvalidDocument):
        load_tested(policy_text(tools={"t": {"risk": "high", "args_schema": schema, "formats": formats}}).encode())
