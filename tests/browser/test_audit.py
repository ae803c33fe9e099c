import pytest
from playwright.sync_api import expect

from tests.audit.marked import POLICY, marked_plan
from tests.support.browser import PHONE, WIDE, assert_accessible_in_both_themes

pytestmark = [pytest.mark.slow, pytest.mark.once]


@pytest.fixture(scope="module")
def plan(server):
    server.apply_policy(**POLICY)
    return marked_plan(server)


@pytest.mark.parametrize("viewport", [WIDE, PHONE], ids=["wide", "phone"])
def test_the_pages_are_accessible_in_both_themes(server, plan, new_page, viewport):
    page = new_page(server, "viewer", viewport=viewport)
    for path in (f"/plans/{plan.id}/history/?at=12", "/audit/", "/insights/", "/insights/steps/"):
        page.goto(server.url + path, wait_until="networkidle")
        assert_accessible_in_both_themes(page)


def test_from_a_search_to_the_moment_and_its_proof(server, plan, new_page):
    page = new_page(server, "viewer")
    page.goto(f"{server.url}/audit/")
    page.get_by_label("Outcome").select_option("edited")
    page.get_by_role("button", name="Search").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.path().read_text().count(plan.id) == 2  # one row, with its id and its address
    page.get_by_role("link", name=plan.id).click()
    expect(page.locator(".moment .graph")).to_be_in_viewport()
    expect(page.get_by_text("events verify")).to_be_visible()
