"""A tree of plans in the browser."""

import pytest
from playwright.sync_api import expect

from tests.support.api import pay, step
from tests.support.browser import PHONE, WIDE, assert_accessible
from tests.support.trees import child, handed

pytestmark = [pytest.mark.slow, pytest.mark.once]


@pytest.mark.parametrize("viewport", [WIDE, PHONE], ids=["wide", "phone"])
def test_a_parent_follows_its_child_and_leads_to_its_gate(server, new_page, viewport):
    parent = server.submit([handed(to="agent")], goal="Close the month")
    page = new_page(server, "reviewer", viewport=viewport)
    page.goto(f"{server.url}/plans/{parent.id}/?step=part")
    mine = child(parent, [step("look"), pay("p", after=["look"])], who="agent")
    expect(page.locator("#panel")).to_contain_text("0 of 2 done")
    mine.run("look")
    expect(page.locator("#panel")).to_contain_text("1 of 2 done")
    assert_accessible(page)
    page.locator("#panel").get_by_role("link", name="Pay 5.00 USD").click()
    expect(page.get_by_text("Asked by agent, for agent, toward “Close the month”")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Approve these values").first.click()
    page.wait_for_url(f"**/plans/{parent.id}/")
    page.goto(f"{server.url}/plans/{mine.id}/?tab=goal")
    assert_accessible(page)
