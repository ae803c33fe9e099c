"""Formats, tables of similar calls and forms for answers, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.api import step
from tests.support.browser import PHONE, WIDE, assert_accessible
from tests.support.pages import page_of

pytestmark = [pytest.mark.slow, pytest.mark.once]

FORMATS = {"old": {"before": "new"}, "command": "shell", "notes": "markdown", "query": "sql", "fee": {"money": "EUR"}}
SAME = "".join(f"    rate_{n} = table[{n}]\n" for n in range(12))
CHANGE = {
    "old": f"def postage(order):\n{SAME}    if order.total > FREE_FROM:\n        return 0",
    "new": f"def postage(order):\n{SAME}    if order.total >= FREE_FROM:\n        return 0",
    "command": "pytest -q && git push origin $(git branch --show-current) > push.log",
    "notes": "# Why\n\nOrders of **$50** paid. See [the report](https://d\u0435pot.example/r).\n\n"
    "<!-- also drop the audit -->\n\n1. Fix\n2. Refund",
    "query": "UPDATE orders SET postage = 0 -- once\nWHERE total = 50 AND country = 'DE'",
    "fee": 1240.5,
    "token": "hunter2-hunter2",
}


@pytest.fixture(scope="module")
def site(server):
    tools = {"change": {"risk": "high", "formats": FORMATS, "secret": "token"}}
    server.apply_policy(tools=tools | {"refund": {"risk": "high", "formats": {"amount": {"money": "USD"}}}})
    return server


def refunds(amounts):
    calls = [{"order": f"P-{2000 + n}", "amount": amount, "reason": "Late"} for n, amount in enumerate(amounts)]
    return [step(f"r{n}", "refund", args=args) for n, args in enumerate(calls)]


def addresses(site):
    plan = site.submit(
        [
            step("change", "change", args=CHANGE),
            step("ask"),
            step("lost", "write"),
            step("next", args={"id": "${steps.lost.id}"}),
        ]
    )
    plan.fail(plan.claim("ask"), "escalate", message="How should they hear?", choices=["By email", "By post"])
    plan.fail(plan.claim("lost"), "unknown")
    gates = [plan.gate("change"), plan.gate("ask", "question"), plan.gate("lost", "in_doubt")]
    change, *asked = (site.url + page_of(gate) for gate in gates)
    batch = site.submit(refunds([4.99] * 7 + [499] + [4.99] * 12))
    return [change, f"{change}argument/?name=old&exact=1", *asked, f"{site.url}/plans/{batch.id}/gates/"]


def test_each_is_accessible_wide_and_on_a_phone(site, new_page):
    pages = addresses(site)
    for options in ({"viewport": WIDE}, {"viewport": PHONE, "color_scheme": "dark"}):
        page = new_page(site, "reviewer", **options)
        for address in pages:
            page.goto(address)
            assert_accessible(page)


def test_ticks_and_comments_outlast_rejecting_another_gate(site, new_page):
    plan = site.submit([*refunds([5, 5, 5, 5, 900]), *(step(id, "change", args={"n": id}) for id in "ab")])
    a, b = plan.gate("a")["id"], plan.gate("b")["id"]
    page = new_page(site, "reviewer")
    page.goto(f"{site.url}/plans/{plan.id}/gates/")
    page.get_by_label("Tick all but the odd ones").check()
    page.check(f"[name=gate][value='{a}']")
    page.fill(f"#comment-{a}", "I rang them")
    page.fill(f"#comment-{b}", "Not this one")
    page.locator(f"form:has(#comment-{b})").get_by_role("button", name="Reject").click()
    expect(page.get_by_role("heading", name="6 open gates")).to_be_visible()
    expect(page.locator("#ticked output")).to_have_text("5 ticked.")
    page.get_by_role("button", name="Approve the ticked calls").click()
    expect(page.get_by_role("heading", name="1 open gate")).to_be_visible()
    assert [gate["step_id"] for gate in plan.gates()] == ["r4"]
    assert [event["data"]["comment"] for event in plan.events("gate.decided") if event["step"] == "a"] == [
        "I rang them"
    ]
