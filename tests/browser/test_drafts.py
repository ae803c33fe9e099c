"""What a person typed outlasts Back, a link and a cut network."""

import pytest
from playwright.sync_api import expect

from tests.support.allowances import let_through, payments, tools
from tests.support.api import step
from tests.support.evidence import Talk
from tests.support.pages import page_of

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.once]


@pytest.fixture(scope="module")
def site(server):
    server.apply_policy(tools=tools(), edited_by="one_admin")
    server.add_user("admin-2", "admin")
    return server


def test_a_comment_outlasts_a_cut_network_and_follows_to_the_allowance(site, new_page):
    plan, page = payments(site, 5, 900), new_page(site, "reviewer")
    address = site.url + page_of(plan.gate("s0"))
    page.goto(address)
    page.fill("[name=comment]", "Checked with the bank")
    page.route("**/decide/", lambda route: route.abort())
    with page.expect_event("requestfailed"):
        page.click("[name=decision][value=approve]")
    page.wait_for_timeout(700)
    page.goto(address)
    page.get_by_role("link", name="Approve, and allow").click()
    expect(page.locator("[name=comment]")).to_have_value("Checked with the bank")
    page.get_by_role("button", name="Approve and allow").click()
    expect(page.get_by_text("Granted:")).to_be_visible()
    assert let_through(plan) == [5]
    assert "Checked with the bank" not in page.evaluate("Object.values(sessionStorage)")


def test_the_policy_editor_keeps_an_edit_past_the_trial_and_says_so(site, new_page):
    page = new_page(site, "admin-2")
    page.goto(f"{site.url}/policy/edit/")
    text = page.locator("[name=text]")
    stored = text.input_value()
    text.fill(f"# Mine\n{stored}")
    with page.expect_navigation():
        page.get_by_role("button", name="Check and try it").click()
    page.go_back()
    expect(text).to_have_value(f"# Mine\n{stored}")
    page.goto(f"{site.url}/policy/edit/")
    page.get_by_role("button", name="Discard it").click()
    page.reload()
    expect(text).to_have_value(stored)


def test_an_edit_outlasts_a_reload_and_says_so(site, new_page):
    plan, page = payments(site, 900), new_page(site, "reviewer")
    page.goto(f"{site.url}{page_of(plan.gate('s0'))}edit/")
    page.fill("[name=arg-amount]", "89")
    page.reload()
    expect(page.locator("[name=arg-amount]")).to_have_value("89")
    page.get_by_role("button", name="Discard them").click()
    page.reload()
    expect(page.locator("[name=arg-amount]")).to_have_value("900")


def test_bounds_outlast_a_reload_and_the_summary_follows_them(site, new_page):
    plan, page = payments(site, 5, 900), new_page(site, "reviewer")
    page.goto(f"{site.url}{page_of(plan.gate('s0'))}allow/")
    page.fill("[name$=max_calls]", "17")
    page.reload()
    expect(page.locator("[name$=max_calls]")).to_have_value("17")
    expect(page.locator("[id^=reading-]")).to_contain_text("17 calls")


def test_a_comment_on_a_run_outlasts_the_agents_next_call(site, new_page):
    talk, page = Talk(site), new_page(site, "reviewer")
    talk.make("read", {"n": 1})
    page.goto(f"{site.url}/plans/{talk.id}/")
    page.get_by_label("Add a comment").fill("Only the kettle")
    talk.make("read", {"n": 2})
    page.goto(f"{site.url}/plans/{talk.id}/")
    expect(page.get_by_label("Add a comment")).to_have_value("Only the kettle")


def test_a_choice_outlasts_a_reload(site, new_page):
    page = new_page(site, "reviewer")
    page.goto(f"{site.url}/new/")
    page.get_by_label("Read it as").select_option("markdown")
    page.reload()
    expect(page.get_by_label("Read it as")).to_have_value("markdown")


def test_so_does_one_that_began_with_a_default(site, new_page):
    page = new_page(site, "admin-2")
    page.goto(f"{site.url}/people/")
    page.get_by_label("Role").select_option("viewer")
    page.reload()
    expect(page.get_by_label("Role")).to_have_value("viewer")
    page.goto(f"{site.url}/people/reviewer/")
    page.get_by_label("Until").fill("2099-01-15")
    page.goto(f"{site.url}/people/reviewer/")
    expect(page.get_by_label("Until")).to_have_value("2099-01-15")


def test_it_happened_needs_the_output_and_is_not_pressed_by_enter(site, new_page):
    plan = site.submit([step("a", "write"), step("b", args={"n": "${steps.a.n}"})])
    plan.fail(plan.claim("a"), "unknown")
    page = new_page(site, "reviewer")
    page.goto(site.url + page_of(plan.gate("a", "in_doubt")))
    page.click("[name=decision][value=approve]")
    expect(page.get_by_text("the plan needs this from it: n")).to_be_visible()
    page.get_by_label("n", exact=True).fill("7")
    page.keyboard.press("Enter")
    page.wait_for_timeout(200)
    assert plan.gate("a", "in_doubt")
