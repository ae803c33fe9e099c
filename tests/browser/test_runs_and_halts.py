"""A run's page and the stop button, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.approvals.pages.test_runs import ask, story
from tests.support.browser import PHONE, assert_accessible
from tests.support.pages import page_of

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.once]


def test_a_run_is_followed_halted_and_rejected(server, new_page):
    _, gate = story(server)
    run, at_gate, inbox = (new_page(server, "reviewer", **options) for options in ({}, {"viewport": PHONE}, {}))
    for page, address in ((run, "/plans/run/"), (at_gate, page_of(gate)), (inbox, "/")):
        page.goto(server.url + address)
    run.get_by_role("link", name="Call read with order 7").click()
    expect(run.locator("#panel")).to_contain_text("Result")
    ask(server, "7", "pay", args={"amount": 33})
    expect(run.locator("#listing")).to_contain_text("Pay 33.00 USD")

    inbox.get_by_role("link", name="Halt an agent").click()
    inbox.get_by_label("Agent", exact=True).select_option("agent")
    inbox.get_by_role("button", name="Halt now").click()
    for page in (run, at_gate):
        expect(page.locator("main")).to_contain_text("reviewer has halted agent")
    for page in (run, at_gate, inbox):
        assert_accessible(page)

    inbox.get_by_role("link", name="Reject its open gates").click()
    inbox.get_by_label("Why").fill("It ran wild")
    assert_accessible(inbox)
    inbox.get_by_role("button", name="Reject 2 gates").click()
    expect(inbox.locator("h1")).to_have_text("2 gates were rejected")
    expect(run.locator("#heading")).to_contain_text("2 of 7 done, 4 refused")
