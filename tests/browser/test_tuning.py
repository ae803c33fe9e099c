"""Changing the policy with no YAML in sight."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.evidence import Talk

pytestmark = [pytest.mark.slow, pytest.mark.once]


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).click()
    assert_accessible(page)


def test_a_newcomer_has_refunds_over_100_wait_for_a_lead(new_server, new_page):
    server = new_server()
    server.tokens["admin"] = server.cli("user", "add", "admin", "--role", "admin", "--token").stdout.strip()
    server.start()
    server.add_user("newcomer", "admin")
    server.add_user("lead-1", "reviewer", ["leads"])
    server.add_user("bot", "agent")
    Talk(server, "bot").ask("refund", {"order": "W1", "amount": 40})
    page = new_page(server, "newcomer", viewport=PHONE)
    page.goto(f"{server.url}/policy/")
    press(page, "Rate refund", "link")
    page.get_by_label("over a number").check()
    page.get_by_label("Ask when it is over").fill("100")
    page.get_by_label("Who approves").fill("leads")
    press(page, "See what it would do")
    expect(page.locator("main")).to_contain_text("whose amount is over 100 needs someone from leads")
    assert "risk:" not in page.locator("main").inner_text()
    press(page, "Apply")
    small, large, other = (
        Talk(server, "bot").ask(*call)
        for call in [("refund", {"amount": 40}), ("refund", {"amount": 140}), ("wipe", {})]
    )
    assert (small["state"], large["gate"]["requires"][0]["group"], other["state"]) == ("run", "leads", "waiting")


def test_a_manager_changes_the_limit_and_sees_whom_it_overrules(server, new_page):
    rule = {"id": "large", "tool": "write", "when": "args.amount > values.limit", "require": {}}
    rule["text"] = "Refunds over {values.limit} need a person"
    server.apply_policy(
        rules=[rule], values={"limit": {"value": 100, "min": 0, "max": 500, "set_by": "finance"}}, spot_check=1
    )
    talk = Talk(server)
    talk.decide(talk.ask("write", {"amount": 254})["gate"], "reject", comment="The parcel never left")
    page = new_page(server, "finance-1")
    page.goto(f"{server.url}/policy/")
    press(page, "Change limit", "link")
    page.get_by_label("New value").fill("300")
    press(page, "See what it would do")
    expect(page.get_by_text("The parcel never left")).to_be_visible()
    page.get_by_label("Why").fill("Prices went up")
    page.get_by_role("button", name="Set it to 300").click()
    assert talk.ask("write", {"amount": 255})["state"] == "waiting"
    page.get_by_label("I mean to let calls run").check()
    press(page, "Set it to 300")
    expect(page.locator("main")).to_contain_text("Refunds over 300 need a person")
    talk.make("write", {"amount": 256})
    page.goto(server.url)
    press(page, "Spot checks", "link")
    press(page, "amount 256", "link")
    press(page, "It was fine")
    assert server.call("viewer", "GET", "/spot-checks?state=fine")["items"][0]["person"] == "finance-1"
