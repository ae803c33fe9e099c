import asyncio
import threading

import pytest

from plangate_client import (
    ApiError,
    AsyncClient,
    BusinessError,
    Client,
    NotJson,
    RetryableError,
    ToolResult,
    Unavailable,
    WaitTimeout,
    cancel_requested,
    current_claim,
)
from tests.client.parts import aside, decide, driver, open_gate
from tests.support.api import pay, step
from tests.support.services import free_port, until


def document(*steps, **fields):
    return {"goal": "A goal", "steps": list(steps), **fields}


def test_errors_carry_the_code_and_the_problems(client):
    with pytest.raises(ApiError) as refusal:
        client.submit(document(step("a", "raed")))
    assert (refusal.value.status, refusal.value.code) == (422, "unknown_tool")
    assert [(problem.step, problem.path) for problem in refusal.value.problems[:1]] == [("a", "steps[0].tool")]


def test_text_is_sent_as_written(client):
    assert client.validate("goal: no\nsteps: [{id: a, tool: read}]").valid
    assert client.validate('{"goal": "a", "goal": "b"}').problems[0].code == "syntax"
    with pytest.raises(NotJson):
        client.validate(document(step("a", args={"amount": float("nan")})))


@pytest.mark.parametrize("plan_id", ["..", "a/../../tools", "a?b", ""])
def test_an_id_cannot_name_another_route(client, plan_id):
    with pytest.raises(ApiError) as refusal:
        client.plan(plan_id)
    assert refusal.value.status == 404


@pytest.mark.parametrize(("url", "token"), [("localhost:1", "t"), ("http://127.0.0.1", "a\nb"), (None, None)])
def test_bad_settings_are_named(url, token, monkeypatch):
    monkeypatch.delenv("PLANGATE_TOKEN", raising=False)
    with pytest.raises(Unavailable, match=r"PLANGATE_(URL|TOKEN)"):
        Client(url, token)


def test_a_server_that_is_down_is_named():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match=url):
        Client(url, "token", retry_for=0).tools()


def test_lost_answers_repeat_nothing(server, relay):
    client = Client(relay.url, server.tokens["agent"])
    relay.spoil = {ending: [None, None] for ending in ("/plans", "/versions", "/claims", "/result")}
    plan = client.submit(document(step("a", "write"), goal="Lossy"))
    proposed = client.replan(plan.plan_id, base_version=1, why="More", patch=[{"op": "insert", "step": step("b")}])
    claim = client.claim(plan.plan_id)
    assert client.report(claim.attempt_id, ToolResult(1)).step_state == "succeeded"
    assert not any(relay.spoil.values())
    assert [found.plan_id for found in client.plans() if found.goal == "Lossy"] == [plan.plan_id]
    assert proposed.version == client.plan(plan.plan_id).latest_version == 2
    assert len(driver(server, plan.plan_id).events("attempt.started")) == 1


def test_a_trigger_that_may_have_arrived_is_not_sent_again(server, relay, client):
    plan = client.submit(document(step("a")))
    relay.spoil = {"/triggers": [None]}
    with pytest.raises(Unavailable):
        Client(relay.url, server.tokens["agent"]).raise_trigger(plan.plan_id, "new_information", "Sold out")
    assert len(client.plan(plan.plan_id).triggers) == 1


def test_a_claim_whose_lease_ran_out_on_the_way_is_not_handed_over(server, relay, client):
    plan = driver(server, client.submit(document(step("a", "write"))).plan_id)
    relay.spoil = {"/claims": [lambda body: until(lambda: plan.states()["a"] == "in_doubt") and body]}
    assert Client(relay.url, server.tokens["agent"]).claim(plan.id, lease=0.3) is None
    assert plan.gate("a", "in_doubt") is None


def test_the_worker_runs_plain_and_async_functions(server, client):
    async def paying(amount, currency):
        return ToolResult({"paid": amount}, cost=2, receipt=current_claim().idempotency_key)

    plan = client.submit(document(step("a"), pay("b", "${steps.a.total}")))
    working = aside(client.work, {"read": lambda: {"total": 10**30}, "pay": paying}, plan.plan_id)
    decide(server, open_gate(server, plan.plan_id))
    done = working.result(30)
    assert (done.state, done.step("b").output, done.cost.spent) == ("succeeded", {"paid": 10**30}, 2)
    assert (
        done.effects[0].receipt == driver(server, plan.plan_id).events("attempt.started")[1]["data"]["idempotency_key"]
    )
    assert [event.type for event in client.follow(plan.plan_id)][-1] == "plan.succeeded"


def test_the_worker_returns_for_a_replan_and_goes_on(client):
    def writing(item):
        if item == "blue":
            raise BusinessError("Sold out", code="no_stock")

    plan = client.work({"write": writing}, client.submit(document(step("a", "write", args={"item": "blue"}))).plan_id)
    assert (plan.state, plan.step("a").failure.code) == ("needs_replan", "no_stock")
    patch = [{"op": "replace", "step": step("a", "write", args={"item": "red"})}]
    client.replan(plan.plan_id, base_version=1, why="Red will do", resolves=[plan.triggers[0].id], patch=patch)
    assert client.work({"write": writing}, plan.plan_id).state == "succeeded"


def test_the_worker_retries_only_what_is_safe(server, client):
    def flaky():
        if current_claim().attempt == 1:
            raise RetryableError("Busy")

    steps = step("flaky"), step("odd", "write"), step("extra", args={"surprise": 1})
    plan = driver(server, client.submit(document(*steps)).plan_id)
    working = aside(client.work, {"read": flaky, "write": object}, plan.id)
    until(lambda: plan.states() == {"flaky": "succeeded", "odd": "in_doubt", "extra": "failed"})
    assert plan.failure("extra") == "bad_args"
    client.cancel(plan.id)
    assert working.result(30).state == "cancelled"


def test_heartbeats_tell_a_running_tool_to_stop(server, client):
    started, plan = threading.Event(), client.submit(document(step("a", "write")))

    def slow():
        started.set()
        until(cancel_requested)
        raise BusinessError("Stopped in time")

    working = aside(client.work, {"write": slow}, plan.plan_id, lease=3)
    assert started.wait(30)
    client.cancel(plan.plan_id)
    working.result(30)
    (late,) = driver(server, plan.plan_id).events("attempt.late")
    assert late["data"]["result"]["failure"]["message"] == "Stopped in time"


def test_waiting_goes_on_while_a_replan_is_in_review(server):
    async def scenario():
        async with AsyncClient(server.url, server.tokens["careful"]) as client:
            plan = await client.submit(document(step("a")))
            decide(server, open_gate(server, plan.plan_id), "reject", "Add a check")
            (trigger,) = (await client.wait(plan.plan_id)).triggers
            patch = [{"op": "insert", "step": step("b")}]
            await client.replan(plan.plan_id, base_version=1, why="Asked", resolves=[trigger.id], patch=patch)
            with pytest.raises(WaitTimeout):
                await client.wait(plan.plan_id, timeout=0)
            decide(server, open_gate(server, plan.plan_id))
            assert (await client.wait(plan.plan_id, until=["running"])).version == 2

    asyncio.run(scenario())


def test_following_sees_events_as_they_happen(client):
    plan = client.submit(document(step("a")))
    events = client.follow(plan.plan_id)
    assert next(events).type == "version.proposed"
    client.cancel(plan.plan_id)
    rest = list(events)
    assert [event.seq for event in rest] == list(range(2, len(rest) + 2))
    assert rest[-1].type == "plan.cancelled"


def test_half_an_emoji_loses_no_report(server, client):
    def refuse():
        raise BusinessError("Cut \ud83d", output={"said": "\ude00"})

    tools = {"write": lambda: ToolResult({"\ud83dkey": ["a\ud83d", "\ud83d\ude00"]}, receipt="\udcff"), "put": refuse}
    plan = driver(server, client.submit(document(step("a", "write"), step("b", "put", after=["a"]))).plan_id)
    client.work(tools, plan.id)
    assert plan.states() == {"a": "succeeded", "b": "failed"}
    assert plan.step("a")["output"] == {"\ufffdkey": ["a\ufffd", "😀"]}
    assert (plan.failure("b"), plan.step("b")["failure"]["message"]) == ("business", "Cut \ufffd")
    assert client.raise_trigger(plan.id, "new_information", "Rang \ud83d").evidence == "Rang \ufffd"
    assert client.cancel(plan.id, "Gone \ud83d").state == "cancelled"


def test_half_an_emoji_is_never_mended_in_what_is_to_be_approved(client):
    with pytest.raises(NotJson):
        client.submit(document(step("a", args={"to": "\ud83d"})))


def test_a_gate_says_how_it_was_decided(server, client):
    plan = server.submit([pay("a")])
    plan.decide(plan.gate("a"))
    (gate,) = client.gates(plan.id)
    assert [(needed.quorum, needed.via) for needed in gate.requires] == [(1, None)]
    assert [(made.person, made.via, made.vouchers) for made in gate.decisions] == [("reviewer", "token", ["admin"])]
