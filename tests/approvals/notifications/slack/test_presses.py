from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import OperationalError
from django.test import Client
from django.utils import timezone

from accounts.links import issue_link
from accounts.models import User
from accounts.sso.people import set_subject
from accounts.users import change_user
from approvals.notifications.slack import presses
from tests.approvals.notifications.slack.support import policy
from tests.support.allowances import STANDING, let_through, payments, tools
from tests.support.pages import payment


@pytest.fixture
def asked(api, slack, link, later):
    link("finance-1", "U1")
    plan, gate = payment(api)
    later()
    return plan, gate, slack.about(gate)


def decisions(plan):
    return [(e["actor"], e["data"]["decision"], e["data"]["via"]) for e in plan.events("gate.decided")]


def test_approving(slack, asked, press, later):
    plan, gate, message = asked
    assert press(message, "Approve", "U1") == f"You approved gate {gate['id']}."
    assert decisions(plan) == [("finance-1", "approve", "chat")]
    assert plan.claim("pay")
    later()
    assert slack.about(gate).text.startswith("Approved by finance-1")


def test_rejecting_asks_for_the_reason(slack, asked, press, deliver):
    plan, _, message = asked
    assert press(message, "Reject", "U1") is None
    assert deliver(slack.submission("U1", " \n")) == {"response_action": "errors", "errors": {"reason": "Say why."}}
    assert decisions(plan) == []
    assert deliver(slack.submission("U1", "Wrong account")) is None
    assert decisions(plan) == [("finance-1", "reject", "chat")]
    assert plan.events("gate.decided")[0]["data"]["comment"] == "Wrong account"


def test_a_reason_that_comes_too_late_is_handed_back(slack, asked, press, deliver):
    plan, gate, message = asked
    press(message, "Reject", "U1")
    plan.decide(gate, who="finance-2")
    deliver(slack.submission("U1", "Wrong account"))
    assert "already approved by finance-2" in slack.private[-1].text
    assert slack.private[-1].code == "Wrong account"


def test_a_form_that_cannot_open_in_time_is_owned_up_to(slack, asked, deliver):
    pressed = slack.press(asked[2], "Reject", "U1")
    slack.age_triggers()
    deliver(pressed)
    assert "Press Reject again" in slack.private[-1].text


def test_a_repeated_delivery_decides_once(api, slack, asked, link, deliver, later):
    plan, gate, _ = asked
    api.apply_policy(**policy(require={"quorum": 2}))
    link("finance-2", "U2")
    api.wait(1)
    later()
    approval, rejection = (slack.press(slack.about(gate), *each) for each in (("Approve", "U1"), ("Reject", "U2")))
    for attempt in range(3):
        deliver(approval, attempt)
        deliver(rejection, attempt)
    assert {each.text for each in slack.private} == {f"You approved gate {gate['id']}. It waits for the others."}
    later()
    assert "Approved so far by finance-1" in slack.about(gate).text
    for attempt in range(3):
        deliver(slack.submission("U2", "No"), attempt)
    assert decisions(plan) == [("finance-1", "approve", "chat"), ("finance-2", "reject", "chat")]


@pytest.mark.parametrize("button", ["Approve", "Reject"])
def test_whoever_may_not_decide_is_told_why(api, slack, asked, link, press, button):
    plan, gate, message = asked
    link("reviewer", "U3")
    assert "not linked" in press(message, button, "U9")
    assert "Only members of the workspace" in press(message, button, "U1", home="T0PARTNER")
    assert "Only people in finance" in press(message, button, "U3")
    change_user(None, User.objects.get(name="reviewer"), role="viewer")
    assert "may not decide" in press(message, button, "U3")
    change_user(None, User.objects.get(name="finance-1"), is_active=False)
    assert "deactivated" in press(message, button, "U1")
    assert (decisions(plan), slack.views) == ([], {})
    change_user(None, User.objects.get(name="finance-1"), is_active=True)
    plan.decide(gate, "reject", who="finance-2")
    assert "already rejected by finance-2" in press(message, button, "U1")


@pytest.mark.parametrize("button", ["Approve", "Reject"])
def test_a_hidden_gate_is_answered_as_one_that_does_not_exist(api, asked, link, press, button):
    plan, gate, message = asked
    link("reviewer", "U3")
    plan.decide(gate, who="finance-2")
    api.apply_policy(**policy(agents={"agent": {"seen_by": ["finance"]}}))
    hidden = press(message, button, "U3")
    message.buttons[button]["value"] = f"987654 {gate['digest']}"
    assert hidden.replace(f"/{gate['id']}/", "/987654/") == press(message, button, "U3")
    assert "no such gate" in hidden


def test_a_press_is_bound_to_the_values_that_were_shown(asked, press):
    plan, gate, message = asked
    newer = plan.edit(gate, {"amount": 9000}, who="finance-2")
    assert "void" in press(message, "Approve", "U1")
    message.buttons["Approve"]["value"] = f"{newer['id']} {gate['digest']}"
    assert "did not count" in press(message, "Approve", "U1")
    assert ("finance-1", "approve", "chat") not in decisions(plan)


def test_buttons_that_a_new_policy_has_overtaken_approve_nothing(api, asked, press):
    plan, _, message = asked
    api.apply_policy(**policy(via=None))
    assert "counts only if it is decided" in press(message, "Approve", "U1")
    assert decisions(plan) == []


def test_a_warning_that_the_message_lacks_sends_the_person_to_the_page(asked, press):
    plan, _, message = asked
    plan.post("/pause", who="reviewer")
    assert "comes with a warning" in press(message, "Approve", "U1")
    assert decisions(plan) == []


def test_a_press_that_the_database_cannot_take_is_owned_up_to(asked, press, monkeypatch):
    def lost(*_, **__):
        raise OperationalError("gone")

    monkeypatch.setattr(presses, "decide", lost)
    assert "Press again" in press(asked[2], "Approve", "U1")


def test_a_decision_names_whoever_was_behind_the_sign_in_that_linked(api, asked, link, press):
    plan, _, message = asked
    browser = Client()
    secret = issue_link(User.objects.get(name="admin"), User.objects.get(name="finance-2"))
    browser.post(secret[secret.index("/accounts/") :])
    link("finance-2", "U2", browser)
    press(message, "Approve", "U2")
    assert [event["data"]["vouchers"] for event in plan.events("gate.decided")] == [["admin"]]


def test_with_single_sign_on_a_link_lasts_as_long_as_a_sign_in(api, asked, link, press, settings):
    plan, _, message = asked
    person = User.objects.filter(name="finance-1")
    person.update(sso_issuer="https://id.example.com", sso_subject="1")
    assert "not linked" in press(message, "Approve", "U1")
    link("finance-1", "U1")
    assert "sign-in has run out" in press(message, "Approve", "U1")  # single sign-on is switched off
    settings.PLANGATE_OIDC = SimpleNamespace(session=timedelta(hours=8), groups=[])
    api.wait(8 * 3600)
    assert "sign-in has run out" in press(message, "Approve", "U1")
    assert decisions(plan) == []
    person.update(last_login=timezone.now())
    assert "You approved" in press(message, "Approve", "U1")
    set_subject(None, person.get(), "")
    assert "not linked" in press(message, "Approve", "U1")


def test_unlinking_ends_an_approval_that_is_not_used_yet(
    api, slack, asked, press, link, django_capture_on_commit_callbacks
):
    plan, gate, message = asked
    press(message, "Approve", "U1")
    with django_capture_on_commit_callbacks(execute=True):
        api.signed_in("admin").post("/people/finance-1/slack/unlink/")
    assert plan.gate("pay")["id"] == gate["id"]
    link("finance-1", "U2")
    api.call("agent", "POST", "/claims", {"plan_id": plan.id}, 204)
    plan.decide(gate, who="finance-1")
    assert plan.claim("pay")


def test_a_message_is_emptied_as_soon_as_its_channel_loses_sight_of_the_plan(api, slack, asked, later):
    api.apply_policy(**policy(), agents={"agent": {"seen_by": ["board"]}})
    later()
    assert "no longer shown here" in slack.about(asked[1]).text


def test_one_press_also_grants_the_suggestion_unless_it_has_changed(api, slack, link, press, later):
    api.apply_policy(**policy(require={"allowances": True}, tools=tools(allowances=STANDING)))
    link("finance-1", "U1")
    (first, small), (second, large), (plan, gate) = payment(api, 5), payment(api, 9), payment(api, 6)
    first.decide(small, who="finance-2")
    later()
    stale = slack.about(gate)
    assert "allow 20 calls to `pay` with `amount` from 5 to 6" in stale.text
    second.decide(large, who="finance-2")
    assert "suggestion has changed" in press(stale, "Approve and allow", "U1")
    assert decisions(plan) == []
    _, fresh = payment(api, 7)
    later()
    assert "You granted" in press(slack.about(fresh), "Approve and allow", "U1")
    assert let_through(payments(api, 8, 10)) == [8]
