"""The stop button, through the API and the pages."""

import re

import pytest

from approvals.actions import reject_all
from ledger.models import Event
from tests.plans.runtime import books
from tests.support.api import pay, step
from tests.support.pages import Fields, page_of, payment, words


def halt(api, who="reviewer", status=200, **body):
    return api.call(who, "POST", "/halts", body or {"agent": "agent"}, status)


def lift(api, who="reviewer", status=204, **body):
    return api.call(who, "POST", "/halts/lift", body or {"agent": "agent"}, status)


def reject(api, who="reviewer", status=200, **body):
    return api.call(who, "POST", "/halts/reject", {"agent": "agent", "comment": "It ran wild", **body}, status)


def recorded():
    return [(e.type, e.actor, e.data["agent"]) for e in Event.objects.filter(type__startswith="halt.").order_by("seq")]


def test_no_call_starts_until_the_halt_is_lifted_and_nothing_is_lost(api):
    api.add_user("other", "agent")
    plan, others = api.submit([step("a"), pay("p")]), api.submit([step("a")], "other")
    running = plan.claim("a")
    plan.decide(plan.gate("p"))
    halt(api, agent="agent", reason="It loops")
    assert plan.claim() is None
    assert others.claim()
    plan.finish(running)
    asked = api.call("agent", "POST", "/calls", {"tool": "read", "call_id": "1"})
    assert (asked["state"], "It loops" in asked["why"]) == ("waiting", True)
    lift(api, "finance-1")
    plan.run("p")
    assert plan.state == "succeeded"
    assert recorded() == [("halt.set", "reviewer", "agent"), ("halt.lifted", "finance-1", "agent")]


def test_an_undo_step_waits(api):
    plan = api.submit([step("a", "write", compensate={"tool": "write", "args": {"undo": 1}}), step("b", after=["a"])])
    plan.run("a")
    plan.post("/cancel")
    plan.decide(plan.gate("a:undo"))
    halt(api, "admin", all=True)
    assert plan.claim("a:undo") is None
    lift(api, "admin", all=True)
    assert plan.claim("a:undo")


def test_a_lookup_waits(api):
    api.apply_policy(tools=books.looking_in("old"))
    halt(api)
    plan, before = api.submit([pay("p")]), len(books.lookups)
    api.work()
    assert (plan.gate("p"), len(books.lookups)) == (None, before)
    lift(api)
    api.work()
    assert plan.gate("p")["preview"]["context"] == {"order": "old"}


def test_who_may_halt_and_lift(api):
    for who in ("agent", "viewer"):
        halt(api, who, 403)
    halt(api, "reviewer", 403, all=True)
    halt(api, "admin", 422, reason="Whom?")
    halt(api, "admin", 404, agent="nobody")
    assert lift(api, status=409)["code"] == "not_halted"
    halt(api, agent="agent", reason="It loops")
    assert halt(api, "finance-1")["by"] == "reviewer"
    lift(api, "agent", 403)
    taken = halt(api, "admin")
    assert (taken["by"], taken["by_admin"], taken["reason"]) == ("admin", True, "It loops")
    assert halt(api)["by"] == "admin"
    lift(api, "reviewer", 403)
    lift(api, "admin")
    assert [actor for _, actor, _ in recorded()] == ["reviewer", "admin", "admin"]


def test_a_halt_outlasts_another_and_whoever_set_it(api):
    plan = api.submit([step("a")])
    halt(api)
    halt(api, "admin", all=True)
    assert [each["agent"] for each in api.call("careful", "GET", "/halts")["items"]] == [None]
    lift(api, "admin", all=True)
    api.call("admin", "PATCH", "/users/reviewer", {"active": False})
    assert plan.claim() is None


def test_an_agent_whose_plans_cannot_be_seen_does_not_exist(api):
    halt(api, "admin")
    api.apply_policy(agents={"agent": {"seen_by": ["finance"]}})
    for act in (halt, lift, reject):
        act(api, status=404)
    assert api.call("reviewer", "GET", "/halts")["items"] == []
    assert "is halted," not in words(api.signed_in("reviewer").get("/"))


def test_gates_are_rejected_together_but_for_doubts_and_other_peoples(api):
    api.apply_policy(rules=[{"id": "board", "tool": "put", "require": {"group": "board"}}])
    plan = api.submit([pay("p"), pay("q", 6), step("u", "put"), step("w", "write")])
    plan.fail(plan.claim("w"), "unknown")
    api.wait(3600)
    others = api.submit([step("a")], "careful")
    assert reject(api, status=409)["code"] == "not_halted"
    halt(api)
    assert reject(api, status=422, comment=" ")["code"] == "comment_required"
    reject(api, "viewer", 403)
    done = reject(api)
    assert (done["rejected"], done["remaining"]) == (2, 0)
    assert {left["code"]: left["count"] for left in done["left"]} == {"in_doubt": 1, "not_yours": 1}
    assert {gate["step_id"] for gate in plan.gates()} == {"u", "w"}
    assert [event["actor"] for event in plan.events("gate.decided")] == ["reviewer"] * 2
    assert others.gates()


def test_the_page_rejects_in_rounds_and_only_the_gates_that_it_counted(api, monkeypatch):
    monkeypatch.setattr(reject_all, "ROUND_SECONDS", 0)
    client, address = api.signed_in("reviewer"), "/halts/agent/reject/"
    for amount in (1, 2):
        payment(api, amount)
    assert client.post("/halts/", {"agent": "agent"}).status_code == 302
    asking = client.get(address)
    later, _ = payment(api, 3)
    first = client.post(address, Fields(asking).values | {"comment": "It ran wild"})
    assert "1 gate was rejected, with 1 to go" in words(first)
    second = words(client.post(address, Fields(first).values))
    assert "2 gates were rejected" in second
    assert "It opened after you began" in second
    assert later.gates()


@pytest.mark.parametrize("who", ["viewer", "reviewer"])
def test_everyone_sees_that_a_halt_stands(api, who):
    (plan, gate), client = payment(api), api.signed_in(who)
    pages = ("/", page_of(gate), f"/plans/{plan.id}/", "/halts/")
    halt(api, "admin", agent="agent", reason="<b>Loops</b>")
    assert all("&lt;b&gt;Loops" in client.get(page).text for page in pages)
    assert client.post("/halts/lift/", {"agent": "agent"}).status_code == 403
    api.signed_in("admin").post("/halts/lift/", {"agent": "agent"})
    assert not any("Loops" in client.get(page).text for page in pages)


@pytest.mark.parametrize("page", ["/", "/halts/"])
def test_a_page_that_is_left_open_learns_of_a_halt(api, page):
    client = api.signed_in("reviewer")
    (live,) = re.findall('data-live="([^"]+)"', client.get(page).text)
    halt(api, "admin", all=True, reason="A bad deploy")
    assert "A bad deploy" in client.get(live).text
