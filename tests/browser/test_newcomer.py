"""The first two minutes with the demo."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.examples.demo import start_demo
from tests.examples.stage import stored
from tests.support.databases import SQLITE_FILE, sqlite_template
from tests.support.server import Server

pytestmark = pytest.mark.long

# The demo plays its past plans meanwhile, so on a small machine everything is slower than usual.
PATIENCE = 60_000


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("home"))
    (server.home / "demo").mkdir(mode=0o700)
    shutil.copy(sqlite_template(), server.home / "demo" / SQLITE_FILE)
    try:
        server.links = start_demo(server)
        yield server
    finally:
        server.kill()


def refunds(demo, order):
    return stored(demo.home / "demo", "shop", f"SELECT cents FROM refunds WHERE order_id = '{order}'")


def node(page, text):
    return page.get_by_role("group", name="Steps and their dependencies").get_by_role("link", name=re.compile(text))


def test_a_newcomer_corrects_a_plan_approves_its_refund_and_sees_it_finish(demo, new_page):
    page = new_page()
    page.set_default_timeout(PATIENCE)
    page.goto(demo.links[0])
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("complementary", name="Demo")).to_contain_text("invented")
    first = page.get_by_role("row").nth(1)
    expect(first).to_contain_text("refund-A-1042", timeout=PATIENCE)
    first.get_by_role("link", name="A-1042").click()

    expect(node(page, "Pending")).to_have_count(6, timeout=PATIENCE)
    node(page, "email_customer").click()
    page.get_by_role("link", name="Amend this step").click()
    expect(page.get_by_label("subject")).to_have_value("Your replacement for order A-1042")
    page.get_by_label("subject").fill("Your refund for order A-1042")
    page.get_by_role("button", name="Change the values").click()
    page.get_by_role("button", name="Amend and approve").click()
    expect(node(page, "Succeeded")).to_have_count(4, timeout=PATIENCE)

    page.get_by_role("link", name="Refund $72.65 on order A-1042").first.click()
    amount = page.get_by_role("row", name=re.compile("^amount"))
    expect(amount).to_contain_text(re.compile(r"72\.65.*price@v2", re.DOTALL), timeout=PATIENCE)
    assert refunds(demo, "A-1042") == []
    with page.expect_navigation():
        page.get_by_role("button", name="Approve these values").click()

    expect(node(page, "Succeeded")).to_have_count(6, timeout=PATIENCE)
    assert refunds(demo, "A-1042") == [(7265,)]
    (message,) = stored(demo.home / "demo", "shop", "SELECT body, subject FROM outbox WHERE customer = 'customer-17'")
    assert "72.65" in message[0]
    assert message[1] == "Your refund for order A-1042"


@pytest.mark.slow
def test_the_second_link_signs_in_someone_else_from_finance(demo, new_page):
    page = new_page()
    page.set_default_timeout(PATIENCE)
    page.goto(demo.links[1])
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Refund $1,240.00 on order A-1043").click()
    page.wait_for_url("**/gates/**")
    gate = page.url
    with page.expect_navigation():
        page.get_by_role("button", name="Approve these values").click()
    page.goto(gate)
    expect(page.get_by_role("main")).to_contain_text("1 of 2")
    assert refunds(demo, "A-1043") == []
