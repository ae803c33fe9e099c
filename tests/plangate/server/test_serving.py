"""A real server, with its worker and timers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from filelock import FileLock

from plans.core.base.parsing import MAX_BYTES
from tests.support.api import pay, step
from tests.support.services import until


@pytest.fixture
def held(server, outside):
    """Gives the tool `slow` an answer that waits until this event is set."""
    release = threading.Event()
    slow = outside.tool("/slow", "write", lambda call: release.wait(60) and (200, {"id": 7}))
    server.apply_policy(tools={"slow": slow, "quick": outside.tool("/quick")})
    yield release
    release.set()


def test_a_worker_makes_the_approved_call_once(server, outside):
    order = outside.tool("/order", answer=(200, {"total": 12.5}))
    server.apply_policy(tools={"order": order, "pay": outside.tool("/pay", "high")})
    plan = server.submit([step("o", "order"), pay("p", "${steps.o.total}")])
    gate = until(lambda: plan.gate("p"))
    assert outside.calls_to("/pay") == []
    plan.decide(gate)
    plan.decide(gate)
    until(lambda: plan.state == "succeeded")
    assert [call.args for call in outside.calls_to("/pay")] == [{"amount": 12.5}]


def test_a_hanging_tool_holds_up_no_other_and_its_late_answer_settles_the_doubt(server, held):
    plan = server.submit([step("w", "slow", budget={"timeout": 1}), step("other", "quick")])
    until(lambda: plan.states() == {"w": "in_doubt", "other": "succeeded"})
    held.set()
    until(lambda: plan.state == "succeeded")
    assert (plan.step("w")["output"], len(plan.events("attempt.late"))) == ({"id": 7}, 1)


def test_a_kill_loses_nothing_and_leaves_the_running_write_in_doubt(server, held, outside):
    plan = server.submit([step("w", "slow"), step("done"), pay("signed"), pay("unsigned", 6)])
    plan.run("done", {"n": 1})
    plan.decide(plan.gate("signed"))
    waiting = plan.gate("unsigned")
    until(lambda: outside.calls)
    server.kill()
    server.start()
    assert (plan.gate("unsigned"), plan.step("done")["output"], plan.claim()["step_id"]) == (
        waiting,
        {"n": 1},
        "signed",
    )
    until(lambda: plan.gate("w", "in_doubt"))
    assert len(outside.calls) == 1


def test_sigterm_lets_a_running_call_finish_and_starts_no_other(server, held, outside):
    plan = server.submit([step("w", "slow"), step("next", "quick", ["w"])])
    until(lambda: outside.calls)
    processes = [server.process, *server.workers]
    for process in processes:
        process.terminate()
    until(lambda: server.log.count("Waiting for running calls") == (len(server.workers) or 1))
    held.set()
    assert ({process.wait(30) for process in processes}, len(outside.calls)) == ({0}, 1)
    server.start()
    until(lambda: plan.state == "succeeded")
    assert plan.events("attempt.fenced") == []


def test_a_timer_that_hangs_delays_no_other(server):
    server.apply_policy(rules=[{"id": "brief", "tool": "put", "require": {"expires": 1}}])
    with FileLock(server.home / "seals.lock"):  # which each process wants as it starts
        server.kill()
        server.start()
        plan = server.submit([step("lapses", "put")])
        until(lambda: plan.failure("lapses") == "expired")


def test_long_polls_end_with_what_they_waited_for(server):
    server.apply_policy()
    plan = server.submit([pay("p")])
    with ThreadPoolExecutor() as pool:
        claim = pool.submit(plan.claim, wait=50)
        events = pool.submit(plan.get, f"/events?wait=50&after={plan.events()[-1]['seq']}")
        plan.decide(plan.gate("p"))
        assert (claim.result()["step_id"], events.result()["items"][0]["type"]) == ("p", "gate.decided")
    assert plan.claim(wait=0.1) is None


def test_a_long_poll_that_was_given_up_claims_nothing(server):
    server.apply_policy()
    plan = server.submit([pay("p")])
    headers = {"Authorization": f"Bearer {server.tokens['agent']}"}
    with pytest.raises(httpx.ReadTimeout):
        server.http.post("/api/v1/claims", json={"plan_id": plan.id, "wait": 50}, headers=headers, timeout=1)
    plan.decide(plan.gate("p"))
    assert plan.get(f"/events?wait=1&after={plan.events('step.ready')[0]['seq']}")["items"] == []


def test_a_large_body_is_refused_with_or_without_a_length(server):
    assert server.call("agent", "POST", "/plans", b" " * (MAX_BYTES + 1), 413)["code"] == "too_large"
    assert server.http.post("/api/v1/plans", content=iter([b" " * MAX_BYTES] * 2)).status_code == 413
