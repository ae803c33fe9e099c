"""The reviewer's pages in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.api import pay, step
from tests.support.browser import PHONE, WIDE, assert_accessible_in_both_themes
from tests.support.pages import QUORUM, page_of, payment

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.once]

AWKWARD = {
    "sql": "UPDATE orders\n   SET state = 'refunded'\n WHERE id IN (" + ", ".join(map(str, range(1000, 1040))) + ");",
    "patch": "--- a/prices.py\n+++ b/prices.py\n@@ -1,2 +1,2 @@\n VAT = 0.2\n-FEE = 3\n+FEE = 4",
    "lines": [{"sku": "DESK-1", "count": 1, "price": 1180.5}, {"sku": "LAMP-22", "count": 2, "price": 30}],
    "nested": {"to": ["a@example.com", "b\u202e@example.com"], "deep": [[[[[[[["x" * 90]]]]]]]]},
    "unbroken_" * 8: "y" * 300,
}


@pytest.fixture(scope="module")
def site(server):
    server.apply_policy(rules=QUORUM)
    server.add_user("admin-2", "admin")
    return server


@pytest.fixture(scope="module")
def tour(site):
    """An address for each page, and for each kind and state of a gate."""
    args = {"amount": 1180, "order": "${steps.look.id}", **AWKWARD}
    plan = site.submit(
        [
            step("look", output="order"),
            step("pay", "pay", args=args, objective="Return the full amount"),
            step("tell", "write", ["pay"], objective="Email the customer"),
            pay("fee", 3),
            step("lost", "write", args={"account": "V-311"}),
            step("ask"),
            step("draft", checkpoint={"rules": ["It is polite", {"check": "output.text != ''"}]}),
        ],
        goal="Refund order W1042 and tell the customer",
    )
    plan.run("look", {"id": "W1042"})
    plan.run("draft", {"text": "Dear customer,\n\nyour refund is on its way."})
    plan.fail(plan.claim("lost"), "unknown")
    plan.fail(plan.claim("ask"), "escalate", message="Which cost centre pays: Sales or Marketing?")
    edited = plan.gate("pay")
    plan.decide(plan.edit(edited, {"amount": 1240}, "finance-1"), who="finance-1")
    done, stuck = site.submit([step("a")], success_checks=["The customer is content"]), site.submit([step("a")])
    done.run("a", {"sent": True})
    stuck.fail(stuck.claim())
    review = site.submit([step("look"), pay("pay", 9, ["look"])], "careful")
    gates = [edited, *plan.gates(), *done.gates(), *review.gates()]
    others = ["/", "/?tab=decided", "/?q=absent", "/policy/", "/people/", "/people/finance-1/", "/absent/"]
    accounts = ["/accounts/login/", "/accounts/password/", "/accounts/link/spent/"]
    return [*map(page_of, gates), page_of(plan.gate("pay"), "edit/"), f"/plans/{plan.id}/gates/", *others, *accounts]


@pytest.mark.parametrize("viewport", [WIDE, PHONE], ids=["wide", "phone"])
def test_every_page_is_accessible(site, tour, new_page, viewport):
    page = new_page(site, "admin-2", viewport=viewport)
    for address in tour:
        page.goto(site.url + address)
        assert_accessible_in_both_themes(page)


def test_two_people_complete_a_quorum(site, new_page):
    plan, gate = payment(site, 500)
    first, second = new_page(site, "finance-1", java_script_enabled=False), new_page(site, "finance-2")
    for page in (first, second):
        page.goto(site.url + page_of(gate))
    second.get_by_label("Comment").fill("Half a thought")
    first.get_by_role("button", name="Approve these values").press("Enter")
    expect(first.get_by_text("It still waits for others")).to_be_visible()
    assert plan.claim() is None

    expect(second.get_by_role("heading", name="1 of 2 approvals")).to_be_visible()
    expect(second.get_by_label("Comment")).to_have_value("Half a thought")
    second.get_by_role("button", name="Approve these values").click()
    expect(second.get_by_text("Approved: Pay 500.00 USD")).to_be_visible()
    assert plan.claim()["args"] == gate["preview"]["args"]


def test_a_stale_page_approves_nothing_and_shows_what_changed(site, new_page):
    plan, gate = payment(site, 20)
    cut_off, live = new_page(site, "reviewer", java_script_enabled=False), new_page(site, "finance-1")
    for page in (cut_off, live):
        page.goto(site.url + page_of(gate))
    plan.replan({"op": "replace", "step": pay("pay", 80)})
    cut_off.get_by_role("button", name="Approve these values").press("Enter")

    for page in (cut_off, live):
        expect(page.get_by_text("amount was 20 and is now 80")).to_be_visible()
        expect(page.get_by_role("button", name="Approve these values")).to_be_hidden()
    assert plan.gate("pay")["decisions"] == []
    live.get_by_role("link", name="Open the new preview").click()
    expect(live.get_by_role("heading", level=1)).to_have_text("Pay 80.00 USD")


def test_on_a_phone_reject_leads_to_the_comment_box(site, new_page):
    plan, gate = payment(site)
    page = new_page(site, "reviewer", viewport=PHONE)
    page.goto(site.url + page_of(gate))
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_label("Comment")).to_be_focused()
    page.keyboard.type("Wrong customer")
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Rejected: Pay")).to_be_visible()
    assert plan.failure("pay") == "rejected"


def test_the_inbox_is_live_and_keys_move_about(site, new_page):
    page = new_page(site, "reviewer")
    page.goto(f"{site.url}/?q=77.00")
    before = page.title()
    _, gate = payment(site, 77)
    row = page.get_by_role("link", name="Pay 77.00 USD")
    expect(row).to_be_visible()
    expect(page).not_to_have_title(before)

    page.keyboard.press("j")
    payment(site, 177)
    expect(page.get_by_text("for other people")).to_be_visible()
    expect(row).to_be_focused()
    page.keyboard.press("Enter")
    page.wait_for_url(f"**{page_of(gate)}")
    page.keyboard.press("?")
    expect(page.get_by_text("No key approves")).to_be_visible()
    page.keyboard.type("gi")
    page.wait_for_url(f"{site.url}/")
