import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.slow, pytest.mark.once]


def test_the_api_page_lists_the_routes_under_the_strict_policy(server, new_page):
    page = new_page(server, "viewer")
    page.goto(f"{server.url}/api/v1/docs")
    page.get_by_text("/api/v1/validate").click()
    expect(page.get_by_text("success_checks").first).to_be_visible()
