import json

import pytest

from accounts.models import User
from approvals.notifications import actions, batches, deliveries
from approvals.notifications.models import Delivery, Post
from approvals.notifications.receivers import MOST_POSTS, Slack
from approvals.policy_admin.policy_warnings import policy_warnings
from audit.purge import purge
from plans.core.base.problems import InvalidDocument
from plans.models import Plan
from plans.models.in_force import in_force
from tests.approvals.notifications.slack.support import policy
from tests.approvals.notifications.support import events, hook
from tests.support.api import pay, step
from tests.support.evidence import LOOKUP, Talk, user
from tests.support.pages import payment
from tests.support.slack import CHANNEL, OTHER_CHANNEL

LINE = Slack.key_of(CHANNEL)
TOKEN = "ghp_" + "a1" * 18


@pytest.fixture
def message_for(api, slack, later):
    def message_for(args, tool=None, **fields):
        api.apply_policy(**policy(tools={"pay": {"risk": "high", **(tool or {})}}, **fields))
        plan = api.submit([step("pay", "pay", args=args, literal_args=True)])
        later()
        return slack.about(plan.gate("pay"))

    return message_for


def test_buttons_come_with_the_whole_call(message_for):
    args = {
        "text": "42",
        "number": 42,
        "more": [4.0, None, True, {}],
        "to": "Müller & Söhne *Ltd* @here 東京",
        "command": 'cat <in >out && echo `date`\n  "amount": 1,',
        "at": "https://example.com/12:30:45",
    }
    message = message_for(args, {"show": {"Twice": "args.number * 2"}})
    assert list(message.buttons) == ["Approve", "Reject"]
    whole = {"tool": "pay", "args": args, "shown": [{"Twice": 84}]}
    assert json.dumps(json.loads(message.code), sort_keys=True) == json.dumps(whole, sort_keys=True)
    assert "Needs 1 of finance" in message.text


def test_it_says_whose_word_a_lookup_is_and_holds_no_message(api, slack, later):
    api.apply_policy(**policy(tools={"get_order": {"risk": "read"}, "pay": {"risk": "high", "context": LOOKUP}}))
    talk, args = Talk(api), {"order_id": "W1042"}
    talk.make("get_order", args, {"state": "open"}, messages=[user("The kettle leaks")], on_behalf_of="ada")
    gate = talk.ask("pay", args)["gate"]
    later()
    message, lookups = slack.about(gate), {"reported_by_the_agent": {"order": {"state": "open"}}}
    assert json.loads(message.code) == {"tool": "pay", "args": args, "on_behalf_of": "ada", **lookups}
    assert "kettle" not in message.text


@pytest.mark.parametrize(
    "text",
    [
        *("a\u200bb", "\u202e0001", "pаypal", "שלום 12", "e\u0301", "\U0001f600", "a\u00a0b", "a\u2028b", " " * 80),
        *(":moneybag:", ":100:", "<!channel>", "<@U1>", "<#C1>", "<https://a.example|b>", "&lt;", "```"),
    ],
    ids=ascii,
)
def test_text_that_could_be_shown_otherwise_gets_a_link(message_for, text):
    for args in ({"to": [{"name": text}]}, {"to": {text: 1}}):
        message = message_for(args)
        assert (message.buttons, message.code) == ({}, None)
        assert "might not show" in message.text
        assert "/gates/" in message.text


@pytest.mark.parametrize("value", ["x" * 2500, list(range(40))], ids=["characters", "lines"])
def test_a_long_call_gets_a_link(message_for, value):
    message = message_for({"value": value})
    assert (message.buttons, message.code) == ({}, None)
    assert "too long" in message.text


PASSWORDS = {"type": "array", "items": {"properties": {"key": {"format": "password"}}}}


@pytest.mark.parametrize(
    ("value", "secret", "tool"),
    [
        ("hunter2", "hunter2", {"secret": ["value"]}),
        ([*[{}] * 21, {"key": "hunter2"}], "hunter2", {"args_schema": {"properties": {"value": PASSWORDS}}}),
        (f"first\n{TOKEN}", TOKEN, {"summary": "Use {value}"}),
    ],
    ids=["declared", "password", "token"],
)
def test_a_secret_never_reaches_slack(message_for, value, secret, tool):
    message = message_for({"value": value}, tool)
    assert (message.buttons, message.code) == ({}, None)
    assert "holds a secret" in message.text
    assert secret not in repr(message)


@pytest.mark.parametrize("via", [None, ["passkey"]])
def test_no_buttons_and_no_values_unless_the_policy_lists_chat(message_for, via):
    message = message_for({"to": "x"}, via=via)
    assert (message.buttons, message.code) == ({}, None)


@pytest.mark.parametrize(("group", "has_buttons"), [("finance", False), ("board", True)])
def test_a_second_rule_takes_the_buttons_only_if_it_asks_the_same_people(api, slack, later, group, has_buttons):
    fields = policy()
    fields["rules"].append({"id": "second", "tool": "pay", "require": {"group": group}})
    api.apply_policy(**fields)
    _, gate = payment(api)
    later()
    assert bool(slack.about(gate).buttons) == has_buttons


def test_a_warning_and_a_review_get_a_link(api, slack, later):
    plan = api.submit([pay("a"), pay("b", after=["a"])])
    plan.decide(plan.gate("a"), who="finance-1")
    plan.run("a")
    review = api.submit([step("a"), pay("b", after=["a"])], "careful").gate(kind="review")
    later()
    assert "comes with a warning" in slack.about(plan.gate("b")).text
    assert [message.buttons for message in slack.messages.values()] == [{}, {}]
    assert f"/gates/{review['id']}/" in slack.about(review).text


CLOSINGS = {
    "Approved by finance-1": lambda api, plan, gate: plan.decide(gate, who="finance-1"),
    "Rejected by finance-1": lambda api, plan, gate: plan.decide(gate, "reject", who="finance-1"),
    "Edited by finance-1": lambda api, plan, gate: plan.edit(gate, {"amount": 6}, who="finance-1"),
    "Revoked by reviewer": lambda api, plan, gate: plan.revoke(gate),
    "Expired": lambda api, plan, gate: api.wait(8 * 86400),
    "Void, replanned": lambda api, plan, gate: plan.replan(plan={"goal": "A goal", "steps": [pay("pay", 7)]}),
    "Void, cancelled": lambda api, plan, gate: plan.post("/cancel"),
    "Void, denied": lambda api, plan, gate: api.apply_policy(
        **policy() | {"rules": [{"id": "never", "tool": "pay", "deny": "No"}]}
    ),
}


@pytest.mark.parametrize("route", CLOSINGS)
def test_the_message_is_updated_when_its_gate_closes(api, slack, later, route):
    plan, gate = payment(api)
    later()
    before = slack.about(gate)
    CLOSINGS[route](api, plan, gate)
    api.wait(1)
    later()
    after = slack.about(gate)
    assert before.buttons
    assert (after.ts, after.buttons, after.code) == (before.ts, {}, None)
    assert after.text.splitlines()[0] == route.partition(",")[0]


def test_buttons_follow_the_policy(api, slack, later):
    _, gate = payment(api)
    for via in (["chat"], ["page"], ["chat"]):
        api.apply_policy(**policy(via=via))
        api.wait(1)
        later()
        assert bool(slack.about(gate).buttons) == (via == ["chat"])
    assert len(slack.messages) == 1


def test_a_gate_that_closes_while_its_message_is_on_the_way(api, slack, later, settings, monkeypatch):
    settings.CELERY_WORKER_CONCURRENCY = 128  # so that the channel could have two attempts at once
    plan, gate = payment(api)

    def just_before_sending():
        monkeypatch.setattr(deliveries, "release_connection", lambda: None)
        plan.decide(gate, who="finance-1")
        assert batches.gather(Plan.objects.get().pk) == {LINE}
        assert deliveries.claim(LINE) is None

    monkeypatch.setattr(deliveries, "release_connection", just_before_sending)
    later()
    assert slack.calls == ["chat.postMessage", "chat.update"]
    assert slack.about(gate).text.startswith("Approved")


def test_a_reminder_is_a_new_message(api, slack, later):
    api.apply_policy(**policy(require={"expires": "2h"}))
    _, gate = payment(api)
    later()
    later(6000)
    later()
    own, reminder = slack.messages.values()
    assert (bool(own.buttons), reminder.buttons) == (True, {})
    assert reminder.title == f"Plangate: gate {gate['id']} is about to expire"


def test_the_next_level_hears_of_a_shortage_and_gets_buttons_only_when_it_may_decide(api, slack, later):
    api.add_user("lawyer", "reviewer", ["legal"])
    require = {"group": "finance", "quorum": 3, "escalate": {"after": "1h", "group": "legal"}}
    api.apply_policy(**policy(require=require | {"via": ["chat"]}, notify=[{"slack": CHANNEL, "group": "legal"}]))
    _, gate = payment(api)
    later()
    [warning] = slack.messages.values()
    assert (warning.title, warning.buttons) == (f"Plangate: those present cannot meet gate {gate['id']}", {})
    later(3600)
    later()
    assert slack.about(gate).buttons


def test_many_gates_do_not_flood_the_channel(api, slack, later):
    api.submit([pay(f"p{n}", n + 1) for n in range(MOST_POSTS + 3)])
    later()
    *own, rest = slack.messages.values()
    assert [json.loads(message.code)["args"]["amount"] for message in own] == list(range(1, MOST_POSTS + 1))
    assert rest.title == "Plangate: 3 gates wait for a decision"


def test_only_a_teams_channel_hears_of_its_plans(api, slack, later):
    channels = [{"slack": CHANNEL, "group": "finance"}, {"slack": OTHER_CHANNEL}]
    api.apply_policy(**policy(notify=channels, agents={"agent": {"seen_by": ["finance"]}}))
    payment(api)
    later()
    assert [message.channel for message in slack.messages.values()] == [CHANNEL]


@pytest.mark.parametrize("change", [{"agents": {"agent": {"seen_by": ["finance"]}}}, {"notify": []}])
def test_a_channel_that_has_lost_sight_of_a_plan_is_told_no_more(api, slack, later, change):
    plan, gate = payment(api)
    later()
    api.apply_policy(**policy(**change))
    plan.decide(gate, who="finance-1")
    later()
    assert slack.about(gate).text.splitlines()[:-1] == [f"Gate {gate['id']} is no longer shown here"]


def test_a_purge_deletes_the_messages_even_through_an_outage(api, slack, later):
    plan, gate = payment(api)
    _, other = payment(api)
    later()
    slack.is_down = True
    plan.post("/cancel")
    for _ in range(2):
        purge(Plan.objects.get(plan_id=plan.id))
        later()
    assert slack.about(gate)
    slack.is_down = False
    later(60)
    assert list(slack.messages.values()) == [slack.about(other)]
    assert Post.objects.get().gate_id == other["id"]


def test_an_outage_delays_no_gate_and_loses_no_message(api, slack, later):
    slack.is_down = True
    (settled, first), (_, second) = payment(api), payment(api)
    later()
    assert Delivery.objects.failing().count() == 2
    settled.decide(first, who="finance-1")
    settled.run("pay")
    slack.is_down = False
    later(10)
    assert list(slack.messages.values()) == [slack.about(second)]


def test_a_pause_that_slack_asks_for_is_kept(api, slack, later):
    api.submit([pay("a", 1), pay("b", 2)])
    slack.pause = 300
    later()
    slack.pause = None
    later(200)
    assert slack.calls == ["chat.postMessage"]
    later(101)
    assert len(slack.messages) == 2


def test_a_message_that_someone_deleted_is_no_failure(api, slack, later):
    plan, gate = payment(api)
    later()
    slack.messages.clear()
    plan.decide(gate, who="finance-1")
    later()
    assert (slack.calls[-1], slack.messages, Delivery.objects.failing().count()) == ("chat.update", {}, 0)


def test_a_test_says_what_to_mend(api, slack, later, settings):
    def error_of(channel):
        api.apply_policy(**policy(notify=[{"slack": channel}]))
        actions.send_test(User.objects.get(name="admin"), Slack.key_of(channel))
        later()
        return Delivery.objects.get(receiver=Slack.key_of(channel)).error

    assert error_of(CHANNEL) == ""
    assert [message.title for message in slack.messages.values()] == ["Plangate: a test"]
    assert error_of("C0PRIVATE") == "Slack answered not_in_channel. Invite the app to the channel."
    settings.PLANGATE_SLACK = None
    assert "PLANGATE_SLACK_BOT_TOKEN" in error_of(CHANNEL)


def test_a_webhook_beside_it_hears_no_more_than_before(api, slack, later, outside):
    api.apply_policy(**policy(notify=[{"slack": CHANNEL}, hook(outside)], require={"quorum": 2}))
    plan, gate = payment(api)
    for name in ("finance-1", "finance-2"):
        later()
        plan.decide(gate, who=name)
    later()
    assert events(outside) == [["gate.opened"]]


def test_a_channels_name_is_refused(api):
    with pytest.raises(InvalidDocument, match="channel's id"):
        api.apply_policy(notify=[{"slack": "#finance"}])


@pytest.mark.parametrize(("via", "codes"), [(["chat"], ["chat_alone"]), (["chat", "passkey"], [])])
def test_a_rule_that_takes_only_chat_is_warned_of(api, via, codes):
    api.apply_policy(**policy(via=via))
    assert [warning.code for warning in policy_warnings(in_force().policy)] == codes
