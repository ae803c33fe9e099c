"""A new admin sets up two teams and changes a rule, with nothing but the browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.api import pay, step
from tests.support.browser import PHONE, assert_accessible
from tests.support.services import until

pytestmark = [pytest.mark.slow, pytest.mark.once]

TEAMS = """\
tools:
  pay: {risk: write, summary: "Pay {amount}"}
  deploy: {risk: high}
agent_defaults: {review: never, seen_by: []}
agents:
  payroll-bot: {seen_by: [finance]}
  deploy-bot: {seen_by: [platform]}
rules:
  - {id: large, tool: pay, when: args.amount > 100, require: {group: finance}}
"""


def test_two_teams_and_a_changed_rule(new_server, new_page):
    server, page = new_server(), new_page()
    server.start()
    home = server.public_url
    page.goto(re.search(r"http\S+/accounts/link/\S+", until(lambda: "link" in server.log and server.log))[0])
    page.locator("main button").click()

    def add(name, role, groups=""):
        page.goto(f"{home}/people/")
        page.fill("[name=name]", name)
        page.select_option("[name=role]", role)
        page.fill("[name=groups]", groups)
        page.get_by_role("button", name="Add").click()
        return re.search(r"pg_\S+|http\S+", page.get_by_role("status").filter(has_text="Copy this").inner_text())[0]

    server.tokens |= {name: add(name, "agent") for name in ("payroll-bot", "deploy-bot")}
    links = {group: add(f"{group}-1", "reviewer", group) for group in ("finance", "platform")}
    text = page.get_by_label("The policy, as YAML")

    def edit(change):
        page.goto(f"{home}/policy/")
        page.get_by_role("link", name="Edit").click()
        text.fill(change(text.input_value()))

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    edit(lambda old: old + TEAMS.replace("risk: high", "risk: hihg"))
    page.reload()
    expect(text).to_have_value(re.compile("hihg"))
    press("Check and try it")
    page.get_by_role("link", name="Line 9").click()
    assert text.evaluate("each => each.value.slice(each.selectionStart)").startswith("  deploy:")
    assert_accessible(page)
    text.fill(text.input_value().replace("hihg", "high"))
    press("Check and try it")
    page.get_by_label("Why").fill("Two teams")
    press("Apply")
    expect(page.get_by_text("Policy v1 is in force")).to_be_visible()

    server.submit([pay("salary", 400)], "payroll-bot", goal="December's payroll")
    server.submit([step("ship", "deploy")], "deploy-bot")
    for group, own, other in (("finance", "Pay 400", "Call deploy"), ("platform", "Call deploy", "Pay 400")):
        member = new_page()
        member.goto(links[group])
        member.locator("main button").click()
        expect(member.get_by_role("link", name=own)).to_be_visible()
        assert other not in member.content()

    page.set_viewport_size(PHONE)
    edit(lambda old: old.replace("> 100", "> 500"))
    press("Check and try it")
    expect(page.get_by_text("It loosens 1 call.")).to_be_visible()
    expect(page.locator("progress:visible")).to_have_count(0)
    assert_accessible(page)
    page.get_by_label("Why").fill("Salaries are routine")
    press("Apply")
    expect(page.get_by_text("Salaries are routine")).to_be_visible()
    for path in ("/policy/", "/people/payroll-bot/", "/audit/people/"):
        page.goto(home + path)
        assert_accessible(page)
