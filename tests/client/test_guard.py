"""The guard under the starter policy, which is what a new user has."""

import asyncio
import inspect
import json
import re
import signal
import sys
from decimal import Decimal

import pytest

from plangate_client import (
    ApiError,
    BusinessError,
    Client,
    NotJson,
    PlangateError,
    Refused,
    Run,
    Unavailable,
    WaitTimeout,
    guard,
)
from tests.client.parts import aside, decide, driver, edit_and_approve, gates, open_gate
from tests.support.server import ROOT
from tests.support.services import free_port

RESTARTING = """
from plangate_client import Run, guard
with Run("Survive", plan_id="restarting"):
    print(guard(tool="refund")(lambda amount: amount)(77))
"""


@pytest.fixture(scope="module")
def server(new_server):
    server = new_server()
    server.tokens["admin"] = server.cli("user", "add", "admin", "--role", "admin", "--token").stdout.strip()
    server.start()
    for name in ("agent", "reviewer", "viewer"):
        server.add_user(name, name)
    return server


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @guard
    def refund(amount, note="none"):
        paid.append(amount)
        return note

    return refund


def first_example(page):
    return re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def five_lines():
    code = first_example("README.md")
    assert len([line for line in code.splitlines() if line.strip()]) == 5
    return code


def test_the_five_lines_run_as_printed_and_survive_a_restart(server, start):
    # A test run that a shell put in the background would pass on its deafness to Ctrl-C.
    hear = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    first = start(sys.executable, "-c", hear + five_lines())
    gate = open_gate(server, order_id="W1042")
    assert f"/gates/{gate['id']}" in first.stderr.readline()
    first.send_signal(signal.SIGINT)
    first.wait(30)
    second = start(sys.executable, "-c", five_lines())
    assert f"/gates/{gate['id']}" in second.stderr.readline()
    edit_and_approve(server, gate, amount=40)
    assert second.communicate(timeout=30) == ("Refunded 40 on W1042\n", "")
    assert driver(server, gate["plan_id"]).state == "succeeded"


def test_each_call_is_one_question_and_a_rejection_is_not_the_end(server, client, refund, paid):
    with Run("Settle", client=client) as run:
        for amount in (500, 5, 600):
            call = aside(refund, amount, note="${steps.a} $${b}")
            gate = open_gate(server, run.plan_id)
            assert (gate["preview"]["args"], paid) == (
                {"amount": amount, "note": "${steps.a} $${b}"},
                [5] * (amount == 600),
            )
            decide(server, gate, "approve" if amount == 5 else "reject", "Too much")
            if amount == 5:
                assert call.result(30) == "${steps.a} $${b}"
            else:
                with pytest.raises(Refused, match="Too much"):
                    call.result(30)
    plan = client.plan(run.plan_id)
    assert (plan.state, plan.triggers, len(plan.steps), paid) == ("succeeded", [], 3, [5])
    assert [gate["kind"] for gate in gates(server, run.plan_id)] == ["step"] * 3
    assert not driver(server, run.plan_id).events("version.refused")


def test_concurrent_calls_share_a_plan(server, client):
    @guard(on_refusal=lambda refusal: refusal.code)
    async def refund(amount):
        return amount

    def review(plan_id):
        found = [open_gate(server, plan_id, amount=amount) for amount in range(5)]
        decide(server, found[3], "reject")
        edit_and_approve(server, found[4], amount=44)
        for gate in found[:3]:
            decide(server, gate)

    async def agent():
        async with Run("Many", client=client) as run:
            aside(review, run.plan_id)
            return run, await asyncio.wait_for(asyncio.gather(*map(refund, range(5))), 60)

    run, results = asyncio.run(agent())
    assert results == [0, 1, 2, "rejected", 44]
    assert client.plan(run.plan_id).state == "succeeded"
    assert [gate["kind"] for gate in gates(server, run.plan_id)] == ["step"] * 6


def test_the_same_call_again_is_asked_again_as_a_repeat(server, client, refund, paid):
    with Run("Twice", client=client) as run:
        for flags in ([], ["repeat"]):
            call = aside(refund, 9)
            gate = open_gate(server, run.plan_id)
            assert gate["flags"] == flags
            decide(server, gate)
            call.result(30)
    assert paid == [9, 9]


def test_a_killed_agent_picks_up_what_was_approved_meanwhile(server, start):
    first = start(sys.executable, "-c", RESTARTING)
    gate = open_gate(server, "restarting")
    first.kill()
    first.wait()
    edit_and_approve(server, gate, amount=70)
    assert start(sys.executable, "-c", RESTARTING).communicate(timeout=30)[0] == "70\n"
    assert len(gates(server, "restarting")) == 2
    assert "takes no more calls" in start(sys.executable, "-c", RESTARTING).communicate(timeout=30)[1]


def test_a_waiting_call_outlasts_the_server(server, client, refund):
    with Run("Patient", client=client) as run:
        call = aside(refund, 8)
        gate = open_gate(server, run.plan_id)
        server.kill()
        server.start()
        decide(server, gate)
        assert call.result(30) == "none"


def test_a_wait_that_ran_out_can_be_taken_up_and_leaves_no_gate_behind(server, client, paid):
    refund = guard(tool="refund", wait=0)(lambda amount: paid.append(amount))
    with Run("Hasty", client=client) as run:
        for amount in (1, 1, 2):
            with pytest.raises(WaitTimeout):
                refund(amount)
        decide(server, open_gate(server, run.plan_id, amount=1))
        refund(1)
    assert (paid, client.plan(run.plan_id).state) == ([1], "cancelled")
    assert [gate["state"] for gate in gates(server, run.plan_id)] == ["approved", "void"]


@pytest.mark.parametrize(("error", "states"), [(OSError("Reset"), ["in_doubt"]), (BusinessError("Declined"), [])])
def test_a_write_that_raises_is_in_doubt_unless_nothing_happened(server, client, error, states):
    @guard
    def refund():
        raise error

    with Run("Breaks", client=client) as run:
        call = aside(refund)
        decide(server, open_gate(server, run.plan_id))
        assert call.exception(30) is error
    assert [step.state for step in client.plan(run.plan_id).steps] == (states or ["failed"])
    assert [gate["kind"] for gate in gates(server, run.plan_id, "open")] == states


def test_a_cancelled_plan_refuses_the_call_that_waits_and_the_next(server, client, refund, paid):
    with Run("Stopped", client=client) as run:
        call = aside(refund, 3)
        open_gate(server, run.plan_id)
        driver(server, run.plan_id).post("/cancel", {}, who="reviewer")
        assert call.exception(30).code == "cancelled"
        with pytest.raises(Refused, match="has ended"):
            refund(4)
    assert not paid


def test_a_call_that_another_process_claimed_is_not_made(server, client, paid):
    refund = guard(tool="refund", wait=0)(lambda amount: paid.append(amount))
    with Run("Twins", client=client) as run:
        with pytest.raises(WaitTimeout) as waiting:
            refund(1)
        decide(server, open_gate(server, run.plan_id))
        assert client.ask("refund", {"amount": 1}, call_id=waiting.value.call_id, plan_id=run.plan_id).state == "run"
        with pytest.raises(PlangateError) as error:
            refund(1)
    assert (error.value.code, paid) == ("claimed_elsewhere", [])


def another_run(body):
    return json.dumps(json.loads(body) | {"plan_id": "other"}).encode()


@pytest.mark.parametrize("spoiler", [lambda _: b"<html>OK</html>", lambda _: b'{"attempt_id": 1}', another_run])
def test_a_malformed_answer_runs_nothing(server, relay, paid, spoiler):
    refund = guard(tool="refund", wait=0)(lambda amount: paid.append(amount))
    with Run("Garbled", client=Client(relay.url, server.tokens["agent"])) as run:
        with pytest.raises(WaitTimeout):
            refund(1)
        decide(server, open_gate(server, run.plan_id))
        relay.spoil = {"/calls": [spoiler]}
        with pytest.raises(Unavailable):
            refund(1)
    assert not paid


def test_no_server_or_a_wrong_token_runs_nothing(server, refund, paid):
    down = Client(f"http://127.0.0.1:{free_port()}", "token", retry_for=0)
    for client, error in ((down, Unavailable), (Client(server.url, "wrong"), ApiError)):
        with pytest.raises(error), Run("Shut", client=client):
            refund(1)
    assert not paid


@pytest.mark.parametrize("value", [object(), float("inf"), {1: 2}, [{"a": b""}], "\ud800", iter([1])])
def test_arguments_that_are_not_json_are_never_submitted(server, client, refund, value):
    with Run("Odd", client=client) as run, pytest.raises(NotJson, match="amount"):
        refund(value)
    server.call("viewer", "GET", f"/plans/{run.plan_id}", status=404)


def test_the_signature_and_docstring_are_kept():
    async def refund(order_id: str, *, amount: float = 1) -> str:
        """Refund an order."""

    guarded = guard(refund)
    assert (inspect.signature(guarded), guarded.__doc__) == (inspect.signature(refund), "Refund an order.")
    assert inspect.iscoroutinefunction(guarded)
    with pytest.raises(TypeError, match="generator"):
        guard(lambda: (yield))


def test_the_example_in_the_clients_guide_runs_as_printed(server, start):
    agent = start(sys.executable, "-u", "-c", first_example("docs/reference/client.md"))
    plan_id = agent.stdout.readline().strip().rstrip("/").rpartition("/")[2]
    for _ in ("review", "lookup", "pay"):
        decide(server, open_gate(server, plan_id))
    assert agent.communicate(timeout=30) == ("succeeded\n", "")


def test_a_call_outside_a_run_can_decline_to_block(server, agent_env, paid):
    refund = guard(tool="refund", wait=0)(lambda amount: paid.append(amount))
    with pytest.raises(WaitTimeout) as waiting:
        refund(31)
    gate = open_gate(server, amount=31)
    assert (waiting.value.gate_id, waiting.value.gate_url) == (gate["id"], gate["url"])
    decide(server, gate, "reject", "Not that")
    with pytest.raises(Refused, match="Not that"):
        refund(31)
    assert not paid


def test_the_same_call_id_picks_up_the_decision_and_then_the_result(server, agent_env, paid):
    @guard(wait=0, call_id=lambda amount: f"job {amount}")
    def refund(amount: int) -> Decimal:
        paid.append(amount)
        return Decimal("1.50")

    with pytest.raises(WaitTimeout) as waiting:
        refund(32)
    edit_and_approve(server, open_gate(server, amount=32), amount=3)
    assert (waiting.value.call_id, refund(32), refund(32), paid) == ("job 32", Decimal("1.50"), Decimal("1.50"), [3])


def test_a_cancelled_call_leaves_the_inbox_and_does_not_cancel_anothers(server, client, start):
    @guard
    async def refund(amount):
        raise AssertionError

    async def agent():
        async with Run("Survive", plan_id="shared", client=client):
            call = asyncio.create_task(refund(77))
            gate = await asyncio.to_thread(open_gate, server, "shared")
            other = start(sys.executable, "-c", RESTARTING.replace("restarting", "shared"))
            await asyncio.to_thread(other.stderr.readline)
            call.cancel()
            await asyncio.gather(call, return_exceptions=True)
            assert gates(server, "shared")[0] | {"state": "void"} == gates(server, "shared", "void")[0]
            again = open_gate(server, "shared")
            decide(server, again)
            assert (other.communicate(timeout=30)[0], again["id"] > gate["id"]) == ("77\n", True)

    asyncio.run(agent())


def test_an_output_with_half_an_emoji_is_stored_and_returned(server):
    with Client(server.url, server.tokens["agent"]) as client, Run("Cut short", plan_id="cut", client=client):
        call = aside(guard(tool="refund")(lambda: "Cut \ud83d"))
        decide(server, open_gate(server, "cut"))
        assert call.result(30) == "Cut \ud83d"
    assert [step["output"] for step in driver(server, "cut").get()["steps"]] == ["Cut \ufffd"]
