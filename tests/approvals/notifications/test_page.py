"""Each action on the page, as each role."""

import pytest
from django.test import Client

from approvals.notifications.models import Delivery, Subscription
from approvals.notifications.receivers import listed
from plans.models.in_force import in_force
from tests.approvals.notifications.support import SECRET, chat, hook
from tests.support.api import pay

PAGE = "/notifications/"
CHOICE = {"address": "someone@example.com", "topics": ["opened", "stuck"]}
ADMINS_ONLY = [("viewer", 403), ("reviewer", 403), ("admin", 302)]


@pytest.fixture
def failed(api, outside, later):
    api.apply_policy(notify=[hook(outside)])
    outside.answers["/hook"] = (500, {})
    api.submit([pay("a")])
    later()
    Delivery.objects.update(state="failed", due_at=None)
    outside.answers.clear(), outside.calls.clear()
    return Delivery.objects.get()


@pytest.mark.parametrize("tail", ["", "stop/", "retry/", "test/any/"])
def test_every_action_needs_a_signed_in_person(api, tail):
    as_agent = Client(headers={"Authorization": f"Bearer {api.tokens['agent']}"})
    assert as_agent.post(PAGE + tail, CHOICE).url.startswith("/accounts/login/")


@pytest.mark.parametrize("tail", ["stop/", "retry/", "test/any/"])
def test_following_a_link_does_nothing(api, failed, subscribe, tail):
    subscribe("admin")
    assert api.signed_in("admin").get(PAGE + tail).url == PAGE
    assert (Delivery.objects.get().state, Subscription.objects.count()) == ("failed", 1)


@pytest.mark.parametrize(("who", "status"), [("viewer", 403), ("reviewer", 302), ("admin", 302)])
def test_those_who_may_decide_can_ask_for_mail(api, mailbox, who, status):
    client = api.signed_in(who)
    assert client.post(PAGE, CHOICE).status_code == status
    saved = list(Subscription.objects.values("address", "topics").filter(person__name=who))
    assert saved == ([CHOICE] if status == 302 else [])
    assert ('value="someone@example.com"' in client.get(PAGE).text) == bool(saved)


@pytest.mark.parametrize(
    "mistake",
    [{"address": ""}, {"address": "a@example.com\nBcc: b@example.com"}, {"topics": []}, {"topics": ["everything"]}],
)
def test_a_bad_choice_is_shown_and_not_saved(api, mailbox, mistake):
    assert "errorlist" in api.signed_in("reviewer").post(PAGE, {**CHOICE, **mistake}).text
    assert not Subscription.objects.exists()


def test_turning_mail_off_erases_only_ones_own_address(api, subscribe):
    subscribe("reviewer", "admin")
    for who in ("viewer", "reviewer"):
        assert api.signed_in(who).post(f"{PAGE}stop/").status_code == 302
    assert Subscription.objects.get().person.name == "admin"


@pytest.mark.parametrize("who", ["reviewer", "admin"])
def test_without_a_mail_server_the_page_says_so_and_takes_no_address(api, settings, who):
    settings.EMAIL_ENABLED = False
    client = api.signed_in(who)
    assert "E-mail is not set up" in client.get(PAGE).text
    client.post(PAGE, CHOICE)
    assert not Subscription.objects.exists()


@pytest.mark.parametrize("who", ["viewer", "reviewer", "admin"])
def test_only_admins_see_failures_and_nobody_sees_an_address(api, outside, failed, who):
    html = api.signed_in(who).get(PAGE).text
    assert ("The receiver answered 500." in html) == (who == "admin")
    assert outside.url("") not in html
    assert SECRET not in html


@pytest.mark.parametrize(("who", "status"), ADMINS_ONLY)
@pytest.mark.parametrize("which", ["{}/", ""], ids=["one", "all"])
def test_only_admins_retry(api, outside, later, failed, who, status, which):
    for _ in range(2):
        assert api.signed_in(who).post(f"{PAGE}retry/{which.format(failed.pk)}").status_code == status
        later()
    assert len(outside.calls) == (who == "admin")
    assert Delivery.objects.failing().exists() == (who != "admin")


@pytest.mark.parametrize(("who", "status"), ADMINS_ONLY)
def test_only_admins_send_a_test(api, outside, later, who, status):
    api.apply_policy(notify=[hook(outside), chat(outside)])
    key = listed(in_force().policy)[1].key
    assert api.signed_in(who).post(f"{PAGE}test/{key}/").status_code == status
    later()
    assert [call.args["title"] for call in outside.calls] == (["Plangate: a test"] if who == "admin" else [])


def test_a_test_is_tried_once_and_replaces_the_one_before(api, outside, later):
    api.apply_policy(notify=[hook(outside)])
    client, url = api.signed_in("admin"), f"{PAGE}test/{listed(in_force().policy)[0].key}/"
    outside.answers["/hook"] = (404, {})
    client.post(url), later(), later(600)
    assert [call.args["type"] for call in outside.calls] == ["test"]
    assert "answered 404" in client.get(PAGE).text
    outside.answers.clear()
    client.post(url), later()
    assert "answered 404" not in client.get(PAGE).text


def test_a_test_goes_only_to_a_known_receiver(api):
    assert "no longer there" in api.signed_in("admin").post(f"{PAGE}test/example.com/", follow=True).text
    assert not Delivery.objects.exists()
