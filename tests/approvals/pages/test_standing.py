"""One press on a gate's suggestion, and the page of standing allowances."""

import re
from html import unescape

import pytest

from tests.support.allowances import STANDING, let_through, payments, terms, tools
from tests.support.pages import Fields, page_of, payment, post, words


@pytest.fixture
def api(api):
    api.apply_policy(tools=tools(allowances=STANDING))
    return api


def suggesting(api):
    """A gate on 6, after 5 was approved."""
    plan, gate = payment(api, 5)
    plan.decide(gate)
    return payment(api, 6)


def button(client, gate):
    return unescape(re.search(r'value="(approve \w+)"', client.get(page_of(gate)).text)[1])


def standing(api):
    return api.call("viewer", "GET", "/allowances?ended=false")["items"]


def test_one_press_approves_and_grants_what_the_button_said(api):
    (_, gate), client = suggesting(api), api.signed_in("reviewer")
    said = 'Approve, and allow 20 calls to pay with amount from 5 to 6 and currency equal to "USD" for 30 days'
    assert said in words(client.get(page_of(gate)))
    assert post(client, gate, button(client, gate)).status_code == 302
    assert let_through(payments(api, 5.5, 7)) == [5.5]


def test_a_suggestion_that_has_changed_approves_nothing(api):
    (plan, gate), client = suggesting(api), api.signed_in("reviewer")
    pressed = button(client, gate)
    other, its_gate = payment(api, 9)
    other.decide(its_gate)
    assert "suggestion has changed" in words(post(client, gate, pressed))
    assert (plan.gate("pay")["decisions"], standing(api)) == ([], [])


def test_the_full_form_starts_from_the_suggestion(api):
    (_, gate), client = suggesting(api), api.signed_in("reviewer")
    address = page_of(gate, "allow/?fit=suggested")
    fields = Fields(client.get(address)).values | {"terms0-standing": "on", "decision": "approve"}
    assert client.post(address, fields).status_code == 302
    assert {key: standing(api)[0]["preview"][key] for key in gate["suggested"][0]} == gate["suggested"][0]


def test_the_page_warns_and_a_renewal_takes_the_old_ones_place(api):
    plan, gate = payment(api)
    plan.decide(gate, allow=[terms(standing=True, max_calls=10, expires="30d")])
    (old,) = standing(api)
    api.wait(8 * 86400)
    client = api.signed_in("reviewer")
    assert "No call has used it for a week" in words(client.get("/allowances/"))
    used = payments(api, *range(1, 10))
    let_through(used)
    page = words(client.get("/allowances/"))
    assert all(each in page for each in ("nearly used up", "9 of 10 used", "Granted by reviewer", "Last used"))
    assert "Allowance" in words(client.get(f"/plans/{used.id}/"))
    for address in (page_of(old), f"/plans/{old['plan_id']}/", f"/plans/{old['plan_id']}/history/", "/audit/"):
        assert client.get(address, follow=True).status_code == 200
    assert "Renew" not in words(api.signed_in("viewer").get("/allowances/"))
    client.post(page_of(old, "renew/"))
    plan.decide(standing(api)[1])
    (new,) = standing(api)
    assert (new["id"] != old["id"], new["allowance"]["calls_left"]) == (True, 10)
    assert "Renewed" in words(client.get("/allowances/?tab=ended"))
    plan.revoke(new)
    client.post(page_of(new, "renew/"))
    assert [each["allowance"]["state"] for each in standing(api)] == ["asked"]
