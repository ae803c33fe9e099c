import json
import re
from html import unescape

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals.pages import live
from audit.purge import purge
from plans.models import Plan
from tests.support.api import pay, step
from tests.support.pages import QUORUM, Fields, words

TABS = ["graph", "steps", "goal", "timeline", "effects"]


def read(api, plan, query="", who="reviewer"):
    response = api.signed_in(who).get(f"/plans/{plan.id}/{query}")
    assert response.status_code == 200
    return response


def drawn(response):
    return {
        id: tone for tone, id in re.findall(r'<a class="node (\w+)" href="[^"]*" data-step="([^"]+)"', response.text)
    }


def chosen(response):
    return re.search(r'id="panel"[^>]* aria-label="([^"]+)"', response.text)[1]


@pytest.mark.parametrize("tail", ["", "panel/", "live/", "diff/"])
def test_a_stranger_is_sent_to_sign_in(api, tail):
    assert "/accounts/login/" in Client().get(f"/plans/{api.submit([step('a')]).id}/{tail}").url


@pytest.mark.parametrize("tail", ["?version=2", "?version=x", f"?version={10**30}", "diff/?to=9", "diff/?from=-1"])
def test_a_version_that_does_not_exist_is_not_found(api, tail):
    assert api.signed_in("viewer").get(f"/plans/{api.submit([step('a')]).id}/{tail}").status_code == 404


def test_the_graph_shows_each_state(api):
    plan = api.submit([step("a"), step("b"), step("c", after=["b"]), pay("d")])
    plan.run("a")
    plan.fail(plan.claim("b"))
    assert drawn(read(api, plan)) == {"a": "succeeded", "b": "failed", "c": "skipped", "d": "waiting"}


def test_text_from_a_plan_stays_text_on_every_page(api):
    bad = "<img src=x onerror=alert(1)>\u202e\x07"
    rule = {"text": bad, "source": "user"}
    undo = {"tool": "write", "args": {bad: bad}}
    steps = [step("查询", "write", objective=bad, args={bad: bad}, non_goals=[bad], compensate=undo), step("b")]
    fields = {"facts": {bad: bad}, "assumptions": {"a": bad}, "choices": [{"chosen": bad, "over": [bad], "why": bad}]}
    plan = api.submit(steps, goal=bad, constraints=[rule], success_checks=[rule], **fields)
    plan.run("查询", {bad: bad}, receipt=bad)
    plan.fail(plan.claim("b"), message=bad)
    plan.post("/versions/1/comments", {"text": bad, "step_id": "b"}, 201, "reviewer")
    pages = [read(api, plan, f"?tab={tab}&step={id}") for tab, id in zip(TABS, ["查询", "b", "", "", ""], strict=True)]
    plan.replan({"op": "replace", "step": step("b", args={bad: bad})}, why=bad)
    for page in [*pages, read(api, plan, "diff/"), api.signed_in("viewer").get("/plans/")]:
        assert "&lt;img" in page.text
        assert not re.search("<img|[\u202e\x07]", page.text)


def test_the_panel_says_why_a_step_is_not_running_and_links_to_its_gate(api):
    api.apply_policy(rules=QUORUM)
    plan = api.submit([pay("pay", 500), step("after", after=["pay"])])
    plan.decide(gate := plan.gate("pay"), who="finance-1")
    page = read(api, plan, "?step=pay")
    assert "It needs 1 more approval from finance. Signed by finance-1." in words(page)
    assert re.search(rf'href="/gates/{gate["id"]}/\?next=/plans/{plan.id}/">Review the call', page.text)
    assert "It waits for pay." in words(read(api, plan, "?step=after"))


def test_the_panel_shows_an_artifact_with_its_inputs_and_a_checkpoint_with_its_evidence(api):
    checkpoint = {"rules": [{"id": "on-time", "each": "output.items", "check": "item.days < 3"}]}
    plan = api.submit([step("a", output="order"), step("b", after=["a"], checkpoint=checkpoint)])
    plan.run("a")
    plan.run("b", {"items": [{"days": 9}]})
    page = read(api, plan, "?step=b")
    assert re.search(r'step=a" data-step="a">order@v1</a>', page.text)
    assert re.search(r"on-time does not hold For the item.*Observed ?item.days 9", words(page))
    assert "no other step sees it" in words(page)


def test_a_review_lists_warnings_and_the_steps_that_will_need_approval(api):
    api.apply_policy(rules=[{"id": "big", "tool": "write", "when": "args.n > 9", "require": {"group": "finance"}}])
    plan = api.submit([step("look"), step("save", "write", args={"n": "${steps.look.n}"}), pay("send", 77)], "careful")
    page = read(api, plan)
    assert "Warnings" in words(page)
    assert re.search(r"send Will stop for a reviewer.*high risk.* save May stop for finance", words(page))
    assert Fields(page).values["digest"] == plan.gate(kind="review")["digest"]
    assert "amount 77" in words(read(api, plan, "?tab=steps"))


def test_whoever_may_not_decide_is_told_why_and_gets_no_form(api):
    api.apply_policy(review="always")
    plan = api.submit([step("a"), step("b")], "reviewer")
    for who, cause in (("reviewer", "someone else must decide"), ("viewer", "may not decide")):
        page = read(api, plan, who=who)
        assert cause in words(page)
        assert "digest" not in Fields(page).values


def test_a_source_of_user_is_a_claim_unless_a_person_added_the_rule(api):
    plan = api.submit([step("a")], constraints=[{"text": "Planned", "source": "user"}])
    plan.post("/constraints", {"text": "Relayed", "source": "user"}, 201)
    plan.post("/constraints", {"text": "Typed"}, 201, "reviewer")
    assert re.findall(r"(\w+) \(the planner says", words(read(api, plan, "?tab=goal"))) == ["Planned", "Relayed"]


def test_success_checks_show_what_the_runtime_found(api):
    checks = [{"text": "Some", "check": "steps.a.n > 0"}, {"text": "Many", "check": "steps.a.n > 5"}]
    plan = api.submit([step("a")], success_checks=checks)
    assert words(read(api, plan, "?tab=goal")).count("Not tested yet") == 2
    plan.run("a", {"n": 1})
    assert re.search(r"Some .* Holds\. Many .* Does not hold\.", words(read(api, plan, "?tab=goal")))


def test_the_timeline_sets_the_estimate_beside_what_it_took(api):
    plan = api.submit([step("a", estimate=120)])
    claim = plan.claim()
    api.wait(600)
    plan.finish(claim)
    assert re.search(r"Succeeded 2 min 10 min, over", words(read(api, plan, "?tab=timeline")))


def test_an_effect_leads_to_its_approval_and_its_undo(api):
    plan = api.submit([pay("pay", compensate={"tool": "write"}), step("rest", after=["pay"])])
    plan.decide(gate := plan.gate("pay"))
    plan.run("pay", receipt="R-77")
    plan.post("/cancel")
    page = read(api, plan, "?tab=effects&step=pay:undo")
    assert "R-77" in page.text
    assert f'href="/gates/{gate["id"]}/">See what was approved' in page.text
    assert f'href="/gates/{plan.gate("pay:undo")["id"]}/">Review the undo' in page.text
    assert chosen(page) == "Step pay:undo"


def test_an_earlier_version_keeps_its_last_states(api):
    plan = api.submit([step("a")])
    plan.fail(plan.claim())
    plan.replan({"op": "cancel", "id": "a"}, {"op": "insert", "step": step("b")})
    assert drawn(read(api, plan)) == {"b": "running"}
    earlier = read(api, plan, "?version=1&step=a")
    assert drawn(earlier) == {"a": "failed"}
    assert "Show v2, the active version" in words(earlier)


def test_the_graph_tools_work_without_scripts(api):
    plan = api.submit([*(step(f"s{n}", after=[f"s{n - 1}"] * (n > 0)) for n in range(9)), pay("x"), pay("y")])
    assert chosen(read(api, plan, "?search=1&find=S7")) == "Step s7"
    assert "No step matches" in words(read(api, plan, "?search=1&find=nothing"))
    assert [chosen(read(api, plan, f"?next=1&step={id}")) for id in ("x", "y")] == ["Step y", "Step x"]
    assert list(drawn(read(api, plan, "?view=near&step=s4"))) == ["s2", "s3", "s4", "s5", "s6"]


@pytest.mark.parametrize("tab", TABS)
@pytest.mark.slow
def test_the_queries_do_not_grow_with_the_plan(api, tab):
    counts = []
    for size in (2, 12):
        plan = api.submit(
            [*(step(f"w{n}", "write", args={"n": n}) for n in range(size)), *map(pay, "abcdefghijkl"[:size])]
        )
        for n in range(size):
            plan.run(f"w{n}")
        client = api.signed_in("viewer")
        with CaptureQueriesContext(connection) as queries:
            client.get(f"/plans/{plan.id}/?tab={tab}")
        counts.append(len(queries))
    assert counts[1] <= counts[0]


def test_a_live_update_carries_only_what_changed(api, monkeypatch):
    monkeypatch.setattr(live, "WAIT_SECONDS", 0)
    plan, client = api.submit([step("a"), step("b", after=["a"]), step("c")]), api.signed_in("viewer")
    address = unescape(re.search(r'data-live="([^"]+)"', read(api, plan).text)[1])

    def painted(response):
        return {
            id: look[2]
            for id, look in json.loads(unescape(re.search(r'"paint"[^>]*>(.*)</div>', response.text)[1])).items()
        }

    assert client.get(address).status_code == 204
    plan.fail(plan.claim("a"))
    update = client.get(address)
    assert painted(update) == {"a": "Failed", "b": "Blocked"}
    assert "1 open trigger" in update.text
    plan.claim("c")
    update = client.get(update.headers["Live-Next"])
    assert painted(update) == {"c": "Running"}
    assert 'id="heading"' not in update.text
    assert painted(client.get(address)).keys() == {"a", "b", "c"}, (
        "a page that the server has forgotten gets everything"
    )


def test_a_purged_plan_points_to_its_history(api):
    plan = api.submit([step("a")], goal="A private matter")
    plan.run("a")
    purge(Plan.objects.get(plan_id=plan.id))
    for page in (read(api, plan), read(api, plan, "diff/")):
        assert f'href="/plans/{plan.id}/history/"' in page.text
        assert "private matter" not in page.text
    assert "Purged plan" in words(api.signed_in("viewer").get("/plans/"))
