import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.evidence import TOOLS, Talk, user
from tests.support.pages import page_of

pytestmark = pytest.mark.slow


@pytest.mark.once
def test_a_wrong_refund_shows_on_a_phones_first_screen(server, new_page):
    server.apply_policy(tools=TOOLS)
    talk, page = Talk(server), new_page(server, "reviewer", viewport=PHONE)
    page.goto(server.url + page_of(talk.kettle()))
    buttons = page.locator(".actions").bounding_box()["y"]
    for words in ("The kettle leaks", "Espresso machine"):
        box = page.get_by_text(words).first.bounding_box()
        assert box["y"] + box["height"] < buttons
    page.get_by_text("Espresso machine").click()
    expect(page.locator(".result").get_by_text("Kettle")).to_be_visible()
    page.get_by_text("The whole conversation").click()
    expect(page.locator(".transcript")).to_contain_text("get_order")
    page.fill("[name=comment]", "Wrong item")
    talk.say(user("Only the kettle, please."))
    expect(page.locator(".said")).to_contain_text("Only the kettle")
    expect(page.locator("[name=comment]")).to_have_value("Wrong item")
    assert_accessible(page)
