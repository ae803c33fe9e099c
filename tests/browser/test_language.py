import pytest
from playwright.sync_api import expect

from tests.support.api import pay

pytestmark = [pytest.mark.slow, pytest.mark.once]


def test_one_change_reaches_each_open_page_in_its_own_language(server, new_page):
    chinese, english = new_page(server, "reviewer", locale="zh-CN"), new_page(server, "reviewer")
    for page, live in ((chinese, "实时"), (english, "Live")):
        page.goto(f"{server.url}/")
        expect(page.locator("#connection")).to_have_text(live)
    server.submit([pay("p")])
    expect(english.locator("main")).to_contain_text("High risk")
    expect(chinese.locator("main")).to_contain_text("高风险")
    expect(chinese.locator("main")).not_to_contain_text("High risk")
    expect(english.locator("main")).not_to_contain_text("高风险")
