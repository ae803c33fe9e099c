"""A request that has waited answers only to whoever may still ask."""

import pytest
from asgiref.sync import sync_to_async
from django.contrib.sessions.models import Session
from django.urls import reverse

from accounts.models import Token, User
from accounts.tokens import revoke_token
from accounts.users import change_user
from approvals.notifications import unattended
from plans.wakeups import long_polls
from tests.support.api import pay, step

LOSSES = {
    "revoked": lambda user: revoke_token(None, Token.objects.get(user=user)),
    "deactivated": lambda user: change_user(None, user, is_active=False),
    "demoted": lambda user: change_user(None, user, role="viewer"),
    "signed out": lambda user: Session.objects.all().delete(),
    "nothing": lambda user: None,
}


@pytest.fixture
def meanwhile(monkeypatch):
    """Makes the next wait look, let this happen, and look again."""

    def meanwhile(name, loss):
        async def wait_for(probe, topics, seconds, delay=0):
            await sync_to_async(probe)()
            await sync_to_async(lambda: LOSSES[loss](User.objects.get(name=name)))()
            return await sync_to_async(probe)()

        monkeypatch.setattr(long_polls, "wait_for", wait_for)

    return meanwhile


@pytest.mark.parametrize(("loss", "status"), [("revoked", 401), ("deactivated", 401), ("nothing", 200)])
def test_events(api, meanwhile, loss, status):
    plan = api.submit([step("a")])
    meanwhile("viewer", loss)
    api.call("viewer", "GET", f"/plans/{plan.id}/events?wait=5", status=status)


@pytest.mark.parametrize(("loss", "status"), [("revoked", 401), ("deactivated", 401), ("nothing", 204)])
def test_claims(api, meanwhile, loss, status):
    meanwhile("agent", loss)
    api.call("agent", "POST", "/claims", {"wait": 5}, status)


@pytest.mark.parametrize("loss", ["deactivated", "demoted", "signed out", "nothing"])
@pytest.mark.parametrize("page", ["/inbox/live/", "/plans/{plan}/live/", "/gates/{gate}/live/"])
def test_live_pages(api, meanwhile, page, loss):
    plan, browser = api.submit([pay("a")]), api.signed_in("reviewer")
    meanwhile("reviewer", loss)
    answer = browser.get(page.format(plan=plan.id, gate=plan.gate("a")["id"]))
    assert answer.status_code == (200 if loss == "nothing" else 204)
    assert "plangate_session" not in answer.cookies


def test_an_open_gate_page_is_woken_when_someone_goes_away_or_comes_back(api, monkeypatch):
    plan, heard, woken = api.submit([pay("a")]), set(), []

    async def wait_for(probe, topics, seconds, delay=0):
        heard.update(topics)

    monkeypatch.setattr(long_polls, "wait_for", wait_for)
    monkeypatch.setattr(unattended, "wake", woken.append)
    api.signed_in("viewer").get(f"/gates/{plan.gate('a')['id']}/live/")
    browser = api.signed_in("reviewer")
    browser.post(reverse("away"), {"day": "2099-01-15"})
    browser.post(reverse("end-absence"))
    assert [topic in heard for topic in woken] == [True, True]
