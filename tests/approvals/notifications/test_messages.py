"""What arrives."""

import re

import pytest
from django.core import serializers
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook, WebhookVerificationError

from approvals.notifications.escape import escape
from approvals.notifications.models import Batch, Delivery, Notice
from tests.approvals.notifications.support import SECRET, chat, hook
from tests.support.api import pay, step

HOSTILE = (
    "@everyone <!channel> <@U1>\r\nBcc: x@evil.test\n# [Approve](https://evil.test) *b* _i_ `c` ~s~ ||h|| "
    "<b>&lt; :tada: www.evil.test \u202e"
)


def assert_inert(text, settings):
    ours = re.sub(rf"{re.escape(settings.PLANGATE_URL)}/\S*", "", text)
    assert "everyone" in ours
    assert not set(ours) & set("@<>*_`~[]|#&\u202e")
    assert not re.search(r"://|evil\.test|:tada:|^Bcc", ours, re.MULTILINE)


def test_a_webhook_verifies_with_the_schemes_own_library(api, outside, later, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    api.apply_policy(notify=[hook(outside, secret="${env.HOOK_SECRET}")])
    plan = api.submit([pay("a", 1240)])
    later()
    [call], gate = outside.calls, plan.gate("a")
    payload = Webhook(SECRET).verify(call.raw, dict(call.headers))
    told = payload["data"]["events"][0]["gate"]
    assert (payload["type"], payload["data"]["plan_id"]) == ("plan.needs_attention", plan.id)
    assert (told["id"], told["url"], told["summary"]) == (gate["id"], gate["url"], "Pay 1,240.00 USD")
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(call.raw.replace(b"1,240", b"1,241"), dict(call.headers))


def test_mail_and_chat_carry_the_summary_and_a_link(api, outside, later, subscribe, mailbox):
    api.apply_policy(notify=[chat(outside)])
    subscribe("reviewer")
    gate = api.submit([pay("a", 1240)]).gate("a")
    later()
    [mail], [call] = mailbox.mails, outside.calls
    assert mail["Subject"] == call.args["title"] == f"Plangate: gate {gate['id']} waits for a decision"
    for text in (mail.get_content(), call.args["message"]):
        assert {"Approval: Pay 1,240.00 USD", gate["url"]} <= set(text.splitlines())


def test_a_chat_that_takes_only_markdown_gets_a_whole_link(api, outside, later):
    api.apply_policy(notify=[chat(outside, "/chat?format=markdown")])
    gate = api.submit([pay("a")]).gate("a")
    later()
    assert f"[Open in Plangate]({gate['url']})" in outside.calls[0].args["message"]


@pytest.mark.parametrize("who", ["careful", "agent"], ids=["a gate", "a stuck plan"])
def test_hostile_plan_text_stays_text(api, outside, later, subscribe, mailbox, settings, who):
    api.apply_policy(notify=[chat(outside)])
    subscribe("reviewer")
    api.submit([step("a")], who=who, goal=HOSTILE, plan_id="_x_:tada:evil.test")
    later(3600), later()
    [mail], [call] = mailbox.mails, outside.calls
    assert_inert(call.args["message"], settings)
    assert_inert(mail.get_content(), settings)
    assert (mail.recipients, mail.get_content_type()) == (["reviewer@example.com"], "text/plain")
    assert not re.search("evil|everyone", f"{mail.items()} {call.args['title']} {call.headers}")


def test_no_plan_text_address_or_secret_is_stored(api, outside, later):
    api.apply_policy(notify=[hook(outside)])
    outside.answers["/hook"] = (500, {"echo": SECRET})
    api.submit([step("a")], who="careful", goal="Confidential", plan_id="confidential")
    later()
    assert "Confidential" in outside.calls[0].args["data"]["events"][0]["gate"]["summary"]
    stored = serializers.serialize("json", [model.objects.get() for model in (Notice, Batch, Delivery)])
    assert not re.search(f"onfidential|127.0.0.1|/hook|{SECRET}", stored)


@pytest.mark.parametrize("text", ["Pay 1,240.50 USD at 10:30 (fee: 2%)", "Call get_order for R&D. Merci, Zoë 退款"])
def test_ordinary_text_is_left_alone(text):
    assert escape(text, 200) == text


@given(st.text() | st.text("@<>*_`~[]|\\#&;:/.ab1 \n\u200b"))
def test_any_text_becomes_one_short_line_without_active_characters(text):
    line = escape(text, 40)
    assert len(line) <= 40
    assert line.isprintable()
    assert not re.search(r"[@<>*`~\[\]|\\#]|://|\b_|_\b|&\w+;|\w\.[a-z]{2}", line)
