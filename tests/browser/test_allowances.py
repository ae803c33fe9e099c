"""Allowing calls on a phone, and watching the allowance being used."""

import pytest
from playwright.sync_api import expect

from tests.support.allowances import STANDING, let_through, payments, tools
from tests.support.api import pay
from tests.support.browser import PHONE, assert_accessible
from tests.support.pages import page_of

pytestmark = [pytest.mark.slow, pytest.mark.once]


def test_calls_like_this_are_allowed_from_a_phone_and_then_revoked(server, new_page):
    server.apply_policy(tools=tools())
    plan = payments(server, 5, 4, 6, 7, 499)
    page = new_page(server, "reviewer", viewport=PHONE)
    page.goto(server.url + page_of(plan.gate("s0")))
    page.get_by_role("link", name="Approve, and allow calls like this").click()
    page.get_by_role("link", name="The 4 alike").click()
    expect(page.locator(".coverage")).to_contain_text("3 of the 4")
    page.get_by_label("Most", exact=True).first.fill("6")
    expect(page.locator(".coverage")).to_contain_text("2 of the 4")
    assert_accessible(page)
    page.get_by_role("button", name="Approve and allow").click()
    expect(page.get_by_text("Granted: Allow up to 3 calls")).to_be_visible()

    page.goto(f"{server.url}/plans/{plan.id}/")
    assert let_through(plan) == [4, 5, 6]
    expect(page.locator("#panel")).to_contain_text("2 of 3 used, 1 left")
    page.get_by_role("link", name="Revoke").click()
    assert_accessible(page)
    page.get_by_label("Reason to revoke").fill("Enough")
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#panel")).to_contain_text("Revoked")


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 900}], ids=["phone", "wide"])
def test_a_group_is_opened_a_suggestion_pressed_and_its_allowance_revoked(server, new_page, viewport, tmp_path):
    server.apply_policy(tools=tools(allowances=STANDING))
    server.add_user(agent := f"agent-{viewport['width']}", "agent")
    first, *plans = (server.submit([pay("p", amount)], agent) for amount in (5, 6, 5.5, 5.25, 5.75, 499))
    first.decide(first.gate("p"))
    page = new_page(server, "reviewer", viewport=viewport)

    def look(name):
        page.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]

    page.goto(f"{server.url}/?agent={agent}")
    look("inbox")
    page.get_by_role("link", name="5 calls to pay").click()
    look("table")
    page.get_by_role("link", name=str(plans[0].gate("p")["id"]), exact=True).click()
    look("gate")
    page.get_by_role("button", name="Approve, and allow 20 calls to pay").click()
    expect(page.get_by_role("heading", name="1 call by")).to_be_visible()
    page.goto(f"{server.url}/allowances/")
    look("allowances")
    assert_accessible(page)
    page.get_by_role("link", name="Revoke").click()
    look("allowance")
    page.get_by_label("Reason to revoke").fill("Enough")
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("None is in force")).to_be_visible()
