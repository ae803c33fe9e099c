"""Receivers that say no, or not now."""

import base64
import time

import pytest
from django.utils.http import http_date

from approvals.notifications.channels.webhook import secret_fault
from approvals.notifications.models import Delivery
from approvals.policy_admin.policy_warnings import policy_warnings
from plans.models.in_force import in_force
from tests.approvals.notifications.support import hook
from tests.support.api import pay


@pytest.fixture
def tell(api, outside, later):
    """Opens a gate while the webhook answers so. Returns how many calls it has had."""
    api.apply_policy(notify=[hook(outside), hook(outside, "/other")])

    def tell(status, headers=()):
        outside.answers["/hook"] = (status, {}, dict(headers))
        api.submit([pay("a")])
        later()
        return len(outside.calls_to("/hook"))

    return tell


@pytest.mark.parametrize("way_back", ["test", "retry"])
def test_410_switches_a_webhook_off_until_an_admin_acts(api, outside, later, tell, way_back):
    assert (tell(410), tell(200)) == (1, 1)
    later(86400)
    assert (len(outside.calls_to("/hook")), len(outside.calls_to("/other")) >= 2) == (1, True)
    admin, failed = api.signed_in("admin"), Delivery.objects.failing().get()
    assert "Switched off" in admin.get("/notifications/").text
    assert [warning.code for warning in policy_warnings(in_force().policy)].count("webhook_gone") == 1
    admin.post(f"/notifications/{way_back}/{failed.receiver if way_back == 'test' else failed.pk}/")
    later()
    assert tell(200) == 3
    assert "Switched off" not in admin.get("/notifications/").text


def test_a_test_that_fails_leaves_it_off(api, outside, later, tell):
    tell(410)
    outside.answers["/hook"] = (429, {})
    api.signed_in("admin").post(f"/notifications/test/{Delivery.objects.failing().get().receiver}/")
    later(), later(60)
    assert tell(200) == 2


@pytest.mark.parametrize(
    ("status", "given", "seconds"), [(429, "600", 600), (503, "date", 600), (503, "9" * 400, 86400)]
)
def test_retry_after_holds_back_every_message_to_that_webhook(outside, later, tell, status, given, seconds):
    assert tell(status, {"Retry-After": http_date(time.time() + 600) if given == "date" else given}) == 1
    assert tell(200) == 1
    later(seconds - 100)
    assert len(outside.calls_to("/hook")) == 1
    later(100)
    assert set(Delivery.objects.values_list("state", flat=True)) == {"sent"}


def test_a_retry_after_that_makes_no_sense_is_ignored(tell):
    assert tell(503, {"Retry-After": "soon"}) == 1
    assert tell(200) > 1


@pytest.mark.parametrize("stage", ["address_refusal", "refusal"])
@pytest.mark.parametrize(("answer", "state"), [("550 No such user", "failed"), ("450 Greylisted", "sent")])
def test_only_a_passing_smtp_refusal_is_tried_again(api, later, subscribe, mailbox, stage, answer, state):
    subscribe("reviewer")
    setattr(mailbox, stage, answer)
    api.submit([pay("a")])
    later()
    assert answer[:3] in Delivery.objects.get().error
    setattr(mailbox, stage, None)
    later(60)
    assert (Delivery.objects.get().state, len(mailbox.mails)) == (state, state == "sent")


def test_a_short_secret_is_found_wherever_it_can_be_read(monkeypatch):
    short, enough = (f"whsec_{base64.b64encode(bytes(size)).decode()}" for size in (23, 24))
    monkeypatch.setenv("SHORT", short)
    faults = [secret_fault(secret) for secret in (short, "${env.SHORT}", "a", enough, "${env.ELSEWHERE}")]
    assert [fault and fault[:19] for fault in faults] == [
        *["The secret is short"] * 2,
        "The secret must be ",
        None,
        None,
    ]
