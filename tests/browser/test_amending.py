import pytest
from playwright.sync_api import expect

from tests.support.amendments import nearly_right
from tests.support.browser import PHONE, assert_accessible

pytestmark = [pytest.mark.slow, pytest.mark.once]


def test_a_plan_is_amended_by_keyboard_on_a_phone_and_its_report_downloaded(server, new_page):
    plan, page = nearly_right(server), new_page(server, "reviewer", viewport=PHONE)

    def press(role, name):
        with page.expect_navigation():
            page.get_by_role(role, name=name, exact=True).press("Enter")

    page.goto(f"{server.url}/plans/{plan.id}/")
    press("link", "Amend")
    press("link", "Drop erase, and see what goes with it")
    press("button", "Drop these 2 steps")
    page.get_by_label("Why").fill("The kettle cost less")
    press("button", "Stop at tell")
    press("link", "Change credit")
    page.get_by_label("amount", exact=True).fill("89.26")
    press("button", "Change the values")
    expect(page.get_by_label("Why")).to_have_value("The kettle cost less")
    expect(page.locator(".graph .node")).to_have_count(4)
    assert_accessible(page)
    press("button", "Amend and approve")
    plan.run("read")
    assert plan.run("credit")["args"] == {"amount": 89.26}
    assert plan.gate("tell")

    page.goto(f"{server.url}/plans/{plan.id}/document/")
    press("button", "Check it, and show the changes")
    assert_accessible(page)

    page.goto(f"{server.url}/plans/{plan.id}/history/")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    page = new_page(viewport=PHONE)
    page.set_content(download.value.path().read_text())
    expect(page.get_by_role("main")).to_contain_text("The kettle cost less")
    assert_accessible(page)
