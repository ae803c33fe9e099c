import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.support.api import pay, step
from tests.support.browser import PHONE, WIDE, assert_accessible

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.once]

PLACES = "[...document.querySelectorAll('.node .box')].map((box) => JSON.stringify(box.getBoundingClientRect()))"
LONG = "a-very-long-name-" * 6


def grid(rows, columns):
    return [step(f"s{r}-{c}", after=[f"s{r - 1}-{c}"] * (r > 0)) for r in range(rows) for c in range(columns)]


def node(page, id):
    return page.locator(f'.node[data-step="{id}"]')


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_live_update_keeps_pan_zoom_focus_and_a_half_typed_comment(server, new_page):
    plan, page = server.submit(grid(9, 8)), new_page(server, "reviewer")
    page.goto(f"{server.url}/plans/{plan.id}/")
    node(page, "s0-1").press("Enter")
    expect(page).to_have_url(re.compile("step=s0-1"))
    expect(page.locator("#panel")).to_contain_text("It waits for agent to claim it")
    opened = page.evaluate(PLACES)
    press(page, "Zoom in")
    page.mouse.move(600, 600)
    page.mouse.down()
    page.mouse.move(400, 450, steps=4)
    page.mouse.up()
    page.get_by_text("As JSON").click()
    comment = page.get_by_label("Add a comment")
    comment.fill("Half a thou")
    places = page.evaluate(PLACES)
    assert places != opened
    assert page.locator(".viewport").evaluate("(viewport) => viewport.scrollTop") > 100

    plan.run("s0-1", {"found": "the answer"})
    expect(node(page, "s0-1")).to_have_class("node succeeded")
    expect(page.locator("#panel")).to_contain_text("the answer")
    expect(page.locator("#heading")).to_contain_text("1 of 72 done")
    assert page.evaluate(PLACES) == places
    expect(comment).to_be_focused()
    expect(comment).to_have_value("Half a thou")
    expect(page.locator("#panel details")).to_have_attribute("open", "")

    page.get_by_role("link", name="Timeline").focus()
    plan.run("s0-2")
    expect(page.locator("#heading")).to_contain_text("2 of 72 done")
    expect(page.get_by_role("link", name="Timeline")).to_be_focused()


def test_search_next_overview_and_saving(server, new_page):
    plan, page = server.submit(grid(12, 10)), new_page(server, "viewer")
    plan.fail(plan.claim("s0-9"))
    page.goto(f"{server.url}/plans/{plan.id}/")
    expect(node(page, "s0-9")).to_be_in_viewport()
    page.get_by_label("Find a step").fill("s11-0")
    page.keyboard.press("Enter")
    expect(node(page, "s11-0")).to_be_in_viewport()
    expect(page.locator("#panel")).to_have_attribute("aria-label", "Step s11-0")
    press(page, "Next waiting or failed")
    expect(page.locator("#panel")).to_contain_text("It broke")
    page.go_back()
    expect(node(page, "s11-0")).to_have_attribute("aria-current", "true")
    page.locator(".overview").click()
    expect(node(page, "s6-5")).to_be_in_viewport()
    with page.expect_download() as download:
        press(page, "Save SVG")
    saved = ElementTree.parse(download.value.path())
    assert len(saved.findall("{*}a")) == 120
    assert ".node" in saved.find("{*}style").text
    press(page, "Neighbourhood")
    expect(page.locator(".node")).to_have_count(3)


def test_two_fingers_zoom(server, new_page):
    plan, page = server.submit(grid(6, 6)), new_page(server, "viewer", viewport=PHONE, has_touch=True)
    page.goto(f"{server.url}/plans/{plan.id}/")
    expect(page.locator("[data-do=fit]")).to_have_text("70%")
    screen, y = page.context.new_cdp_session(page), page.locator(".viewport").bounding_box()["y"] + 80
    for kind, spread in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80)):
        fingers = [{"x": 190 + side * spread, "y": y} for side in (-1, 1)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(page.locator("[data-do=fit]")).to_have_text("140%")


def test_a_reviewer_requests_changes_and_approves_the_version_that_answers_them(server, new_page):
    plan, page = server.submit([step("look"), pay("refund", 900, ["look"])], "careful"), new_page(server, "reviewer")
    page.goto(f"{server.url}/plans/{plan.id}/")
    node(page, "refund").click()
    page.get_by_placeholder("Add a comment on refund").fill("The order cost only 90")
    press(page, "Comment")
    press(page, "Request changes")
    page.get_by_label("What should change?").fill("Mend the amount")
    press(page, "Send v1 back")
    expect(page.locator("#panel")).to_contain_text("v1 was sent back")

    plan.replan({"op": "replace", "step": pay("refund", 90, ["look"])})
    page.locator("#heading").get_by_role("link", name="Review v2").click()
    entry = page.locator("#step-refund")
    expect(entry).to_contain_text("The order cost only 90")
    expect(entry.locator("ins")).to_have_text("Now 90")
    press(page, "Approve v2")
    expect(page.locator("#heading")).to_contain_text("v2 approved by reviewer")
    assert plan.get()["version"] == 2


def test_the_forms_work_without_scripts(server, new_page):
    plan, page = server.submit([step("a")]), new_page(server, "reviewer", java_script_enabled=False)
    page.goto(f"{server.url}/plans/{plan.id}/")
    press(page, "Pause")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    press(page, "Cancel plan")
    assert plan.state == "paused"
    press(page, "Cancel it for good")
    expect(page.locator("#heading")).to_contain_text("Cancelled")


@pytest.fixture(scope="module")
def eventful(server):
    """A plan with an effect, a failed checkpoint, a gate, a trigger and a second version in review."""
    checkpoint = {"rules": [{"id": "near", "each": "output.items", "check": "item.km < 10"}]}
    steps = [
        step("save", "write", args={"text": "One\nTwo"}, estimate=2, compensate={"tool": "write"}, covers=["kind"]),
        step(LONG, after=["save"], checkpoint=checkpoint, objective=LONG * 2, assumes=["card"]),
        pay("refund", after=[{"step": "save", "kind": "approval", "group": "finance"}]),
    ]
    fields = {"facts": {"order": LONG}, "assumptions": {"card": "It works"}, "budget": {"max_cost": 9}}
    plan = server.submit(steps, "careful", goal=LONG, success_checks=[{"id": "kind", "text": "Be kind"}], **fields)
    plan.decide(plan.gate(kind="review"))
    plan.run("save", receipt={"id": LONG}, cost=2)
    plan.run(LONG, {"items": [{"km": 40}]})
    plan.replan({"op": "cancel", "id": LONG}, {"op": "replace", "step": pay("refund", 7, ["save"])})
    return plan


@pytest.mark.parametrize(
    "path",
    [
        "/plans/",
        "/new/",
        "/plans/{}/?step=refund",
        "/plans/{}/?version=2",
        "/plans/{}/?tab=steps",
        f"/plans/{{}}/?tab=goal&step={LONG}",
        "/plans/{}/?tab=timeline&step=save",
        "/plans/{}/?tab=effects",
        "/plans/{}/diff/",
    ],
    ids=lambda path: path[:30],
)
def test_each_page_is_accessible_wide_and_narrow_in_both_themes(server, new_page, eventful, path):
    page = new_page(server, "reviewer")
    page.goto(server.url + path.format(eventful.id))
    if path == "/new/":
        page.get_by_label("The plan").fill(f"goal: A goal\nsteps:\n  - {{id: a, {LONG}: 1}}")
        press(page, "Submit the plan")
        expect(page.get_by_role("alert")).to_contain_text("1 problem")
    for viewport in (WIDE, PHONE):
        for theme in ("light", "dark"):
            page.set_viewport_size(viewport)
            page.emulate_media(color_scheme=theme)
            assert_accessible(page)


def test_a_lost_connection_shows_and_heals(server, new_page):
    plan, page = server.submit([step("a"), step("b")]), new_page(server, "viewer")
    page.goto(f"{server.url}/plans/{plan.id}/")
    expect(page.locator("#connection")).to_have_text("Live")
    server.kill()
    expect(page.locator("#connection")).to_contain_text("Connection lost")
    server.start()
    plan.run("a")
    expect(node(page, "a")).to_have_class("node succeeded")
    expect(page.locator("#connection")).to_have_text("Live")


def test_risky_steps_are_filtered_and_visited_in_turn(server, new_page):
    plan = server.submit([step("a"), pay("one", 1, after=["a"]), step("b"), pay("two", 2, after=["b"])])
    page = new_page(server, "reviewer")
    page.goto(f"{server.url}/plans/{plan.id}/")
    for id in ("one", "two", "one"):
        press(page, "Next risky step")
        expect(page.locator("#panel")).to_have_attribute("aria-label", f"Step {id}")
    expect(page.locator("#panel")).to_contain_text("Will stop for a reviewer")
    press(page, "Only risky")
    expect(node(page, "a")).to_have_css("opacity", "0.2")
    expect(node(page, "two")).to_have_css("opacity", "1")

    plan.run("b")
    plan.decide(plan.gate("two"))
    expect(node(page, "two")).to_have_css("opacity", "0.2")

    page.get_by_role("link", name=re.compile("^Steps")).click()
    page.get_by_label("Forecast").select_option("Will stop")
    press(page, "Filter")
    expect(page.locator("#listing tbody th")).to_have_text(["one"])
    assert_accessible(page)
