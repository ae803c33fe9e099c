"""In Chromium: pages that stay true, forms that act once, and words that are not lost."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.api import PASSWORD, step
from tests.support.browser import PHONE, WIDE, assert_accessible
from tests.support.pages import Fields, page_of, payment

pytestmark = [pytest.mark.slow, pytest.mark.long]

COMMENT = "#panel .comment textarea"


def check(page):
    for size in (PHONE, WIDE):
        page.set_viewport_size(size)
        assert_accessible(page)


def choose(page, step_id):
    page.click(f".node[data-step={step_id}]")
    expect(page.locator("#panel")).to_have_attribute("aria-label", f"Step {step_id}")


def is_update(request):
    return request.method == "GET" and "hx-request" in request.headers


def test_an_open_page_follows_its_call_into_doubt_and_out(server, new_page):
    plan, gate = payment(server)
    page = new_page(server, "reviewer")
    plan.decide(gate)
    page.goto(server.url + page_of(gate))
    expect(page.get_by_role("button", name="Revoke")).to_be_visible()
    plan.fail(plan.claim("pay"), "unknown")
    expect(page.locator("main")).to_contain_text("in doubt, and may have taken effect")
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    doubt = plan.gate("pay", "in_doubt")
    plan.decide(doubt, who="finance-1", output={"transfer": "TR-77"})
    expect(page.locator("main")).to_contain_text("it took effect")
    check(page)
    page.get_by_role("link", name="Attempt #1").click()
    expect(page.locator(".signers")).to_contain_text("TR-77")
    expect(page.locator(".signers")).to_contain_text("under policy v")
    check(page)


def test_the_record_says_who_revoked_and_cancelled(server, new_page):
    plan, gate = payment(server)
    page = new_page(server, "viewer")
    page.goto(server.url + page_of(gate))
    plan.decide(gate)
    plan.revoke(gate, "finance-2")
    expect(page.locator(".signers")).to_contain_text("finance-2 revoked it")
    expect(page.locator("main")).to_contain_text("The call to pay in this preview")
    plan.post("/cancel", {"reason": "Paid by hand"}, who="admin")
    for address, said in (
        ("/?tab=decided", "Revoked"),
        (f"/plans/{plan.id}/", "Cancelled by admin: “Paid by hand”"),
        (f"/plans/{plan.id}/history/", server.call("viewer", "GET", "/ledger/key")["public_key"]),
        ("/insights/", "Revoked"),
    ):
        page.goto(server.url + address)
        expect(page.locator("main")).to_contain_text(said)
        check(page)


def test_without_javascript_a_reload_or_a_race_acts_once(server, new_page):
    server.add_user("operator", "admin")
    page = new_page(server, "operator", java_script_enabled=False)
    page.goto(f"{server.url}/people/careful/")
    page.fill("[name=label]", "laptop")
    page.press("[name=label]", "Enter")
    page.wait_for_url("**/tokens/")
    page.reload()
    expect(page.locator(".messages")).to_contain_text("already sent")
    expect(page.get_by_text("laptop", exact=True)).to_have_count(1)

    plan = server.submit([step("a")])
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    with httpx.Client(base_url=f"{server.url}/plans/{plan.id}/", cookies=cookies, timeout=60, trust_env=False) as http:
        token = Fields(http.get("")).values["csrfmiddlewaretoken"]
        form = {"csrfmiddlewaretoken": token, "version": 1, "text": "Once"}
        with ThreadPoolExecutor(6) as pool:
            answers = list(pool.map(lambda _: http.post("comments/", data=form).status_code, range(6)))
    assert (answers, len(plan.events("comment.added"))) == ([302] * 6, 1)


def test_a_comment_survives_another_step_signing_in_and_a_request_for_changes(server, new_page):
    plan = server.submit([step("a"), step("b")], "careful")
    page = new_page(server, "reviewer")
    page.goto(f"{server.url}/plans/{plan.id}/?step=a")
    page.fill(COMMENT, "First line\nsecond line")
    choose(page, "b")
    expect(page.locator(COMMENT)).to_have_value("")
    choose(page, "a")
    expect(page.locator(COMMENT)).to_have_value("First line\nsecond line")

    # Its own updates are held, or one could be the first to find that the session has ended.
    page.route(f"{server.url}/plans/**", lambda route: None if is_update(route.request) else route.fallback())
    page.context.clear_cookies(name="plangate_session")
    page.get_by_role("button", name="Comment").click()
    page.fill("[name=username]", "reviewer")
    page.fill("[name=password]", PASSWORD)
    page.unroute_all()
    page.press("[name=password]", "Enter")
    expect(page.locator(COMMENT)).to_have_value("First line\nsecond line")
    expect(page.locator(".messages")).to_contain_text("was not sent")
    check(page)
    page.get_by_role("button", name="Comment").dblclick()
    expect(page.locator(".remark .prose")).to_have_text("First line second line")
    expect(page.locator(COMMENT)).to_have_value("")

    page.fill(COMMENT, "Too dear")
    page.get_by_role("button", name="Request changes").click()
    expect(page.locator("#request-changes-comment")).to_have_value("a: Too dear")
    with page.expect_navigation():
        page.get_by_role("button", name="Send v1 back").click()
    assert plan.events("gate.decided")[0]["data"]["comment"] == "a: Too dear"


def test_amounts_and_days_are_taken_as_people_mean_them(server, new_page):
    server.apply_policy(tools={"wire": {"risk": "high", "secret": ["pin"]}})
    plan = server.submit([step("w", "wire", args={"amount": 1240, "pin": "open sesame"})], goal="Überweisung")
    page = new_page(server, "reviewer", timezone_id="Pacific/Auckland")
    page.goto(server.url + page_of(plan.gate("w"), "edit/"))
    page.fill("[name=arg-amount]", "1,200")
    page.get_by_role("button", name="Save and preview").click()
    expect(page.locator(".errorlist")).to_contain_text("A comma marks thousands")
    check(page)
    plan.decide(plan.gate("w"))
    page.goto(f"{server.url}/audit/")
    today = page.evaluate("new Date().toLocaleDateString('sv')")
    page.fill("[name=since]", today)
    page.fill("[name=q]", "überweisung 1240.00")
    page.press("[name=q]", "Enter")
    expect(page.locator("main")).to_contain_text("Days and times are in Pacific/Auckland")
    expect(page.locator(".records tbody tr")).to_have_count(1)
    check(page)


@pytest.mark.parametrize("status", [None, 500])
def test_a_panel_that_fails_to_load_says_so_and_the_graph_goes_back(server, new_page, status):
    plan = server.submit([step("a"), step("b")])
    page = new_page(server, "viewer")
    page.goto(f"{server.url}/plans/{plan.id}/?step=a")
    page.route("**/panel/*step=b", lambda route: route.fulfill(status=status) if status else route.abort())
    page.click(".node[data-step=b]")
    expect(page.locator("#failure")).to_contain_text("The step “b” was not opened")
    expect(page.locator(".node[aria-current]")).to_have_attribute("data-step", "a")
    assert page.url.endswith("?step=a")
    check(page)
    page.unroute_all()
    choose(page, "b")
    expect(page.locator("#failure")).to_be_hidden()
