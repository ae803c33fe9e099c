"""Agents that wait for a step. None looks again by itself here, so only a wake-up can end its wait in time."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.api import PlanDriver, pay, step
from tests.support.services import until

pytestmark = pytest.mark.slow

PROGRAM = """
from plangate.cli import main
from plans.wakeups import fallback
fallback.RECHECK_SECONDS = 600
main()
"""


@pytest.fixture(scope="module")
def server(new_server):
    server = new_server()
    server.program = [sys.executable, "-c", PROGRAM]
    server.populate().apply_policy(resources={"van": 1})
    return server


@pytest.fixture
def waiting():
    with ThreadPoolExecutor(8) as pool:

        def start(plan, **fields):
            future = pool.submit(plan.claim, **{"wait": 50, **fields})
            assert plan.claim(wait=0.2, tools=["none"]) is None  # by which time the other has arrived
            return future

        yield start


def test_each_agent_in_a_line_gets_a_step(server, waiting):
    plan = server.submit([pay("p"), *(step(n, after=["p"]) for n in range(3))])
    line = [waiting(plan, tools=["read"]) for _ in range(3)]
    assert plan.claim(wait=0.2, tools=["read"]) is None, "the last in line gives up on time"
    plan.decide(plan.gate("p"))
    plan.run("p")
    assert sorted(future.result(30)["step_id"] for future in line) == list("012")


def test_a_wait_for_one_tool_holds_up_no_wait_for_another(server, waiting):
    plan = server.submit([pay("p"), step("w", "write", ["p"])])
    writer, payer = waiting(plan, tools=["write"]), waiting(plan, tools=["pay"])
    plan.decide(plan.gate("p"))
    plan.finish(payer.result(30))
    assert writer.result(30)["step_id"] == "w"


def test_a_freed_slot_wakes_another_agent(server, waiting):
    steps = [step("a", after=[{"kind": "resource", "resource": "van"}])]
    first, second = server.submit(steps), server.submit(steps, "reviewer")
    holder = first.claim()
    waiter = waiting(second)
    first.finish(holder)
    assert waiter.result(30)["step_id"] == "a"


def test_an_agent_that_is_deactivated_while_it_waits_gets_no_step(server, waiting):
    server.add_user("leaver", "agent")
    plan = server.submit([pay("p")], "leaver")
    waiter = waiting(plan)
    server.call("admin", "PATCH", "/users/leaver", {"active": False})
    plan.decide(plan.gate("p"))
    with pytest.raises(AssertionError, match="unauthenticated"):
        waiter.result(30)
    assert plan.states() == {"p": "ready"}


@pytest.mark.parametrize("step_id", [None, "p"])
def test_a_rejection_ends_the_wait_for_its_plan_or_step(server, waiting, step_id):
    plan = server.submit([pay("p"), pay("other", 6)])
    waiter = waiting(plan, step_id=step_id)
    plan.decide(plan.gate("p"), "reject")
    assert waiter.result(30) is None


@pytest.mark.parametrize(("decision", "state"), [("approve", "run"), ("reject", "refused")])
def test_a_decision_ends_the_wait_for_a_call(server, decision, state):
    body = {"call_id": decision, "tool": "pay", "args": {"amount": 5}}
    first = server.call("agent", "POST", "/calls", body)
    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(server.call, "agent", "POST", "/calls", {**body, "wait": 50}) for _ in range(4)]
        server.call("agent", "POST", "/calls", {**body, "wait": 0.2})  # by which time the others have arrived
        PlanDriver(server, first["plan_id"], "agent").decide(first["gate"], decision)
        states = sorted(asker.result(30)["state"] for asker in askers)
    assert states == [state, *["running" if state == "run" else state] * 3]


def test_an_asker_that_hangs_up_has_given_up_its_gate(server):
    body = {"plan_id": "hung-up", "tool": "pay", "args": {"amount": 5}}
    headers = {"Authorization": f"Bearer {server.tokens['agent']}"}
    gate = server.call("agent", "POST", "/calls", {**body, "call_id": "first"})["gate"]
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(
            f"{server.url}/api/v1/calls",
            json={**body, "call_id": "first", "wait": 50},
            headers=headers,
            timeout=2,
            trust_env=False,
        )
    ids = (f"again-{n}" for n in itertools.count())

    def is_taken_over():
        answer = server.call("agent", "POST", "/calls", {**body, "call_id": (call_id := next(ids))})
        server.call("agent", "POST", "/calls/withdraw", {"plan_id": "hung-up", "call_id": call_id})
        return answer["gate"]["id"] == gate["id"]

    until(is_taken_over, 20)


def _approve_edited(server, run, gate):
    run.edit(gate, {"amount": 6})
    run.decide(run.gates()[0], who="finance-1")


def _approve_under_a_halt(server, run, gate):
    server.call("admin", "POST", "/halts", {"agent": run.owner})
    run.decide(gate)
    server.send("admin", "POST", "/halts/lift", {"agent": run.owner})


def _revoke_token(server, run, gate):
    user = next(each for each in server.call("admin", "GET", "/users")["items"] if each["name"] == run.owner)
    server.call("admin", "DELETE", f"/users/{run.owner}/tokens/{user['tokens'][0]['id']}", status=204)


@pytest.mark.parametrize(
    ("act", "heard"),
    [
        (_approve_edited, "run"),
        (_approve_under_a_halt, "run"),
        (lambda server, run, gate: run.post("/cancel", who="reviewer"), "refused"),
        (lambda server, run, gate: server.call("admin", "PATCH", f"/users/{run.owner}", {"active": False}), None),
        (_revoke_token, None),
    ],
)
def test_a_renewed_poll_hears_at_once_of_what_changes_its_answer(server, act, heard):
    server.add_user(name := f"asker-{len(server.tokens)}", "agent")
    body = {"plan_id": name, "call_id": "c", "tool": "pay", "args": {"amount": 5}}
    gate = server.call(name, "POST", "/calls", body)["gate"]
    with ThreadPoolExecutor() as pool:
        asker = pool.submit(server.send, name, "POST", "/calls", {**body, "wait": 50})
        server.call(name, "POST", "/calls", {**body, "wait": 0.2})  # by which time the other has arrived
        act(server, PlanDriver(server, name, name), gate)
        response = asker.result(30)
    assert (response.status_code, response.json().get("state")) == (200 if heard else 401, heard)
