"""The limit on running calls: who gets a place, and who gets the next."""

import threading

import pytest

from plans.worker.capacity import Capacity, Demand
from tests.support.api import step
from tests.support.services import until

pytestmark = pytest.mark.slow

TOOLS = "tests.plans.worker.tools"


def demand(agent, *tools):
    return Demand(agent, frozenset(tools))


@pytest.fixture
def capacity(settings):
    settings.CELERY_WORKER_CONCURRENCY = 8
    capacity, served = Capacity(), []
    capacity.served = served
    capacity.ask = lambda demand, *names: sum(
        capacity.reserve(demand, name, lambda _, n=name: served.append(n)) for name in names
    )
    return capacity


def test_a_tool_gets_half_an_agent_three_quarters_and_all_of_them_the_limit(capacity):
    assert capacity.ask(demand(1, "a"), *range(9)) == 4
    assert capacity.ask(demand(2, "a"), 0) == capacity.ask(demand(2, "a", "b"), 0) == 0
    assert capacity.ask(demand(1, "b"), *range(9)) == 2
    assert capacity.ask(demand(2, "b"), *range(9)) == 2
    assert capacity.ask(demand(3, "c"), 0) == 0


def test_a_free_place_goes_to_the_agent_with_the_fewest_and_then_in_order(capacity):
    capacity.ask(demand(1, "a"), *range(4), "first", "second", "first")
    capacity.ask(demand(2, "a"), "newcomer")
    for _ in range(4):
        capacity.release(demand(1, "a"))
    assert capacity.served == ["newcomer", "first", "second"]
    assert capacity.ask(demand(3, "a"), "last", "too late") == 1


def test_calls_and_lookups_that_hang_keep_their_places_and_the_line_moves_when_they_end(new_server, outside):
    server, release = new_server(env={"PLANGATE_CONCURRENCY": "4"}), threading.Event()
    server.worker_count = min(server.worker_count, 1)
    server.populate()
    hang = outside.tool("/hang", "read", lambda call: release.wait(120) and (200, {}))
    informed = {**outside.tool("/quick"), "context": {"order": {"tool": "hang"}}}
    server.apply_policy(tools={"hang": hang, "quick": outside.tool("/quick"), "informed": informed})
    try:
        plans = [server.submit([step("a", tool)]) for tool in ["hang", "informed"] * 4]
        until(lambda: len(outside.calls) >= 2)
        others = [server.submit([step("a", "quick")], user) for user in ("agent", "reviewer")]
        until(lambda: all(plan.state == "succeeded" for plan in others))
        assert len(outside.calls_to("/hang")) == 2
    finally:
        release.set()
    until(lambda: all(plan.state == "succeeded" for plan in plans))
    assert len(outside.calls_to("/hang")) == 8


def test_a_function_that_is_overdue_keeps_its_place(new_server, tmp_path):
    server = new_server(env={"PLANGATE_CONCURRENCY": "2"})
    server.worker_count = min(server.worker_count, 1)
    server.populate().apply_policy(tools={"hang": {"risk": "read", "run": {"python": f"{TOOLS}:wait_for_file"}}})
    steps = [step("a", "hang", args={"path": str(tmp_path / "go")}, budget={"timeout": 0.2, "max_attempts": 1})]
    overdue = server.submit(steps)
    until(lambda: overdue.states() == {"a": "failed"})
    waiting = server.submit(steps)
    assert waiting.get(f"/events?after={waiting.events()[-1]['seq']}&wait=0.5")["items"] == []
    assert waiting.states() == {"a": "ready"}
    (tmp_path / "go").touch()
    until(lambda: waiting.state == "succeeded")
