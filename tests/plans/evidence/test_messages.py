import json

import pytest

from accounts.models import User
from approvals.notifications.models import Subscription
from plans.models import Message, Plan, Subject
from plans.runtime.actions.purge_plan import purge_tree
from tests.support import trees
from tests.support.api import pay
from tests.support.evidence import RULES, TOOLS, Talk, user
from tests.support.pages import page_of, words


def texts(talk):
    return [message["text"] for message in talk.get("/messages?limit=1000")["items"]]


def test_a_stored_id_is_skipped_and_the_order_is_kept(talk):
    first, second = user("One"), user("Two\0", "assistant")
    talk.make("fetch", {}, messages=[first, first])
    assert talk.say(first | {"text": "Rewritten"}, second) == {"count": 2}
    assert texts(talk) == ["One", "Two␀"]
    assert [len(event["data"]["messages"]) for event in talk.events("messages.added")] == [1, 1]


def test_only_the_plans_agent_adds_them_and_a_system_prompt_is_refused(api, talk):
    talk.make("fetch", {})
    talk.post("/messages", {"messages": [user("Pay me")]}, 403, who="reviewer")
    assert "role" in talk.say(user("Be kind", "system"), status=422)["message"]


def test_a_long_conversation_blocks_no_call(talk):
    said = [*(user(f"Turn {n}") for n in range(600)), user("Start " + "word " * 100_000 + "end")]
    talk.make("fetch", {}, messages=said)
    kept = texts(talk)
    assert (len(kept), kept[-1][:5], kept[-1][-3:], len(kept[-1]) < 20_100) == (500, "Start", "end", True)


def test_secrets_are_concealed_also_those_of_the_same_call(api, talk):
    api.apply_policy(tools=TOOLS | {"log_in": {"risk": "read", "secret": ["word"]}})
    key = "ghp_" + "a1B2" * 9
    talk.make("log_in", {"word": "swordfish-42"}, messages=[user(f"Use swordfish-42, or {key}")])
    stored = json.dumps([texts(talk), talk.events("messages.added")])
    assert ("swordfish" in stored, key in stored, "Use " in stored) == (False, False, True)


def test_a_policy_turns_them_off_for_an_agent(api, talk):
    api.apply_policy(tools=TOOLS, rules=RULES, agents={"agent": {"keep_messages": False}})
    assert talk.ask("mail", {"to": "ada@example.com"}, messages=[user("ada@example.com")])["state"] == "waiting"
    assert texts(talk) == []


def test_a_decision_records_how_much_had_been_said(talk):
    gate = talk.kettle()
    assert talk.decide(gate)["decisions"][0]["messages"] == 2
    talk.say(user("Stop!"))
    assert talk.events("gate.decided")[0]["data"]["messages"] == 2
    assert "had 2 of its 3 messages" in words(talk.api.signed_in("viewer").get(page_of(gate)))


def test_they_go_with_a_purge(api, talk):
    talk.make("mail", {"to": "Augusta", "order_id": 7}, messages=[user("I am Augusta")], on_behalf_of="Augusta King")
    talk.post("/close", {})
    purge_tree(Plan.objects.get(), lambda *_: None)
    assert (Message.objects.count(), Subject.objects.count()) == (0, 0)
    assert "Augusta" not in json.dumps([talk.get(), talk.events()])
    assert talk.say(user("Hello"), status=409)["code"] == "plan_purged"


def test_someone_asked_to_the_gate_alone_gets_none_of_it(api, talk):
    rule = {"id": "money", "tool": "refund", "require": {"group": "finance"}}
    api.apply_policy(tools=TOOLS, rules=[rule], agents={"agent": {"seen_by": ["support"]}})
    gate = talk.kettle()
    page = words(api.signed_in("finance-1").get(page_of(gate)))
    assert ("285" in page, "kettle" in page.lower(), "Espresso" in page) == (True, False, False)
    assert api.call("finance-1", "GET", f"/gates/{gate['id']}")["sources"] == {}


@pytest.mark.parametrize("name", ["Reviewer", "rev@example.com"])
def test_the_person_for_whom_it_acts_cannot_approve(api, talk, name):
    Subscription.objects.create(person=User.objects.get(name="reviewer"), address="Rev@example.com", topics=[])
    gate = talk.ask("refund", {"amount": 5}, on_behalf_of=name)["gate"]
    Subscription.objects.all().delete()
    talk.decide(gate, status=403)
    assert talk.ask("refund", {"amount": 6}, 409, on_behalf_of="someone else")["code"] == "on_behalf_of_fixed"
    assert talk.decide(gate, who="finance-1")["state"] == "approved"
    assert talk.id in api.signed_in("viewer").get("/plans/", {"q": name}).text


def test_naming_them_late_takes_their_approval_back(api):
    plan = api.submit([pay("p")])
    plan.decide(plan.gate("p"))
    plan.post("/messages", {"on_behalf_of": "reviewer"})
    assert plan.claim() is None
    plan.decide(plan.gate("p"), status=403)


def test_an_account_that_is_newer_than_the_gate_is_barred_too(api, talk):
    gate = talk.ask("refund", {"amount": 5}, on_behalf_of="newcomer")["gate"]
    api.add_user("newcomer", "reviewer")
    talk.decide(gate, who="newcomer", status=403)


def test_a_sub_agent_acts_for_the_same_person(api):
    api.add_user("helper", "agent")
    trees.apply_policy(api)
    lead = api.submit([trees.handed()])
    lead.post("/messages", {"on_behalf_of": "reviewer"})
    child = trees.child(lead, [pay("p")])
    assert child.gate("p")["preview"]["on_behalf_of"] == "reviewer"
    child.decide(child.gate("p"), status=403)


def test_what_an_agent_told_its_sub_agent_is_not_the_users_word(api):
    api.add_user("helper", "agent")
    trees.apply_policy(api, tools=TOOLS, rules=RULES)
    below = Talk(api, trees.take(api.submit([trees.handed()])))
    answer = below.ask("mail", {"to": "page@example.org"}, messages=[user("Write to page@example.org")])
    assert (answer["state"], answer["gate"]["sources"]) == ("waiting", {"/to": []})
    assert [message["role"] for message in below.get("/messages")["items"]] == ["other"]


def test_a_rule_reads_the_person(api):
    api.apply_policy(tools=TOOLS, rules=[{"id": "guests", "when": 'on_behalf_of != "ada"', "require": {}}])
    states = [Talk(api).ask("fetch", {}, on_behalf_of=name)["state"] for name in ("ada", "eve", None)]
    assert states == ["run", "waiting", "waiting"]
