import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals.pages.inbox.listing import PER_PAGE
from tests.support.api import pay, step
from tests.support.pages import QUORUM, listed, page_of, payment, words


def test_it_lists_what_each_person_can_decide(api):
    api.apply_policy(rules=QUORUM)
    (_, small), (plan, large), (_, own) = payment(api), payment(api, 500), payment(api, who="reviewer")
    assert listed(api.signed_in("reviewer").get("/"), "mine") == [small["id"]]
    assert listed(api.signed_in("viewer").get("/"), "open") == [small["id"], large["id"], own["id"]]

    plan.decide(large, who="finance-1")
    assert listed(api.signed_in("finance-1").get("/"), "mine") == [small["id"], own["id"]]
    page = api.signed_in("finance-2").get("/")
    assert "<title>(3) Inbox" in page.text
    assert "1 of 2" in words(page)


def test_doubt_comes_first_then_expiry_then_the_critical_path(api):
    api.apply_policy(rules=[{"id": "soon", "tool": "pay", "when": "args.amount == 7", "require": {"expires": "1h"}}])
    plan = api.submit([pay("side", 1, estimate=1), pay("main", 2, estimate=9), pay("soon", 7), step("lost", "write")])
    plan.fail(plan.claim("lost"), "unknown")
    expected = [plan.gate("lost", "in_doubt"), plan.gate("soon"), plan.gate("main"), plan.gate("side")]
    assert listed(api.signed_in("reviewer").get("/"), "mine") == [gate["id"] for gate in expected]


def test_an_escalated_gate_reaches_the_other_group(api):
    require = {"group": "directors", "escalate": {"after": "1h", "group": "finance"}}
    api.apply_policy(rules=[{"id": "late", "tool": "pay", "require": require}])
    _, gate = payment(api)
    client = api.signed_in("finance-1")
    assert listed(client.get("/"), "mine") == []
    api.wait(3601)
    assert listed(client.get("/"), "mine") == [gate["id"]]


def test_filters_and_the_decided_tab(api):
    (plan, paid), review = payment(api, 1234), api.submit([step("a")], "careful").gate(kind="review")
    client = api.signed_in("reviewer")
    assert listed(client.get("/?q=PAY+1,234"), "mine") == [paid["id"]]
    assert listed(client.get("/?kind=review"), "mine") == [review["id"]]
    assert listed(client.get("/?agent=careful"), "mine") == [review["id"]]
    for nonsense in ("kind=nope", "q=%00", "q=absent&page=x&tab=y"):
        assert "No gate matches" in words(client.get(f"/?{nonsense}"))
    plan.decide(paid)
    assert listed(client.get("/?tab=decided"), "decided") == [paid["id"]]


def test_a_review_leads_to_the_graph_and_a_replan_to_its_diff(api):
    plan, client = api.submit([step("a")], "careful"), api.signed_in("reviewer")
    assert f'href="/plans/{plan.id}/?version=1"' in client.get("/").text
    plan.decide(plan.gate(kind="review"))
    plan.replan({"op": "insert", "step": step("b")})
    assert f'href="/plans/{plan.id}/diff/?to=2"' in client.get("/").text
    assert "1 step added" in words(client.get("/"))


def test_stuck_plans(api):
    def stuck():
        return {plan.plan_id for plan in client.get("/?tab=stuck").context["listing"].page}

    client = api.signed_in("reviewer")
    idle, broken, late = (api.submit([step("a", "write")]) for _ in range(3))
    payment(api)
    broken.fail(broken.claim())
    claim = late.claim()
    late.post("/cancel")
    assert stuck() == {broken.id}

    api.wait(3601)
    assert stuck() == {broken.id, idle.id}

    late.decide(late.gate("a", "in_doubt"), "reject")
    late.finish(claim, expect=409)
    assert stuck() == {broken.id, idle.id, late.id}
    assert "Something came to light after it ended" in words(client.get("/"))


def test_only_admins_see_the_gates_that_nobody_can_decide(api):
    api.apply_policy(rules=QUORUM)
    payment(api, 500)
    _, own = payment(api, 500, who="finance-1")
    assert listed(api.signed_in("admin").get("/"), "undecidable") == [own["id"]]
    assert listed(api.signed_in("reviewer").get("/?tab=undecidable"), "undecidable") == []
    api.add_user("finance-3", "reviewer", ["finance"])
    assert listed(api.signed_in("admin").get("/"), "undecidable") == []


def test_a_new_installation_says_how_to_send_a_plan(api):
    assert "curl http://localhost:8000/api/v1/plans" in words(api.signed_in("admin").get("/"))


def test_paging_loses_no_gate(api):
    plan, client = api.submit([pay(f"p{n}", n) for n in range(PER_PAGE + 2)]), api.signed_in("reviewer")
    seen = listed(client.get("/?q=pay"), "mine") + listed(client.get("/?q=pay&page=2"), "mine")
    assert sorted(seen) == [gate["id"] for gate in plan.gates()]


@pytest.mark.parametrize("who", ["finance-2", "admin"])
@pytest.mark.slow
def test_more_gates_take_no_more_queries(api, who):
    def queries():
        client.get(page_of(gate))  # which fills the caches
        client.get("/?tab=open")
        with CaptureQueriesContext(connection) as made:
            assert client.get("/?tab=open").status_code == client.get(page_of(gate)).status_code == 200
        return len(made)

    api.apply_policy(rules=QUORUM)
    client, (_, gate) = api.signed_in(who), payment(api, 500)
    api.submit([pay(f"p{n}", 600 + n) for n in range(4)])  # so that there is a group
    few = queries()
    for _ in range(8):
        plan = api.submit([pay(f"p{n}", 500 + n) for n in range(5)])
        plan.decide(plan.gate("p0"), who="finance-1")
    assert queries() == few


def test_one_agent_cannot_bury_another(api):
    client = api.signed_in("reviewer")
    flood = api.submit([pay(f"p{n}", n) for n in range(110)])
    (late,) = api.submit([step("a")], "careful").gates()
    assert late["id"] in listed(client.get("/"), "mine")
    assert "111 decisions wait" in words(client.get("/"))
    assert 'id="inbox-count">99+<' in client.get("/plans/").text
    flood.post("/cancel")
    assert 'id="inbox-count">1<' in client.get("/plans/").text


def test_the_top_bar_finds_a_gate_behind_other_peoples(api, monkeypatch):
    monkeypatch.setattr("approvals.queries.inbox.MOST_COUNTED", 2)
    api.apply_policy(rules=[{"id": "board", "tool": "put", "require": {"group": "board"}}])
    api.submit([*(step(f"u{n}", "put", args={"n": n}) for n in range(6)), pay("p")])
    assert 'id="inbox-count">1<' in api.signed_in("reviewer").get("/plans/").text


def test_a_decision_on_another_page_redraws_no_row(api):
    client, plan = api.signed_in("reviewer"), api.submit([pay(f"p{n}", n) for n in range(32)])
    api.wait(60 - timezone.now().second)  # the rows are also redrawn as each minute begins
    page = client.get("/?q=pay")  # which lists them one by one
    (live,) = map(unescape, re.findall('data-live="([^"]+)"', page.text))
    plan.decide(next(gate for gate in plan.gates() if gate["id"] not in listed(page, "mine")))
    update = client.get(live)
    assert ("31 decisions wait" in update.text, listed(update, "mine")) == (True, [])
