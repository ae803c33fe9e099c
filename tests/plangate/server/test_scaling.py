"""Two servers and two workers, on PostgreSQL and Redis."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.api import PlanDriver, pay, step
from tests.support.databases import migrated_postgres
from tests.support.outside import Outside
from tests.support.services import until

pytestmark = [pytest.mark.slow, pytest.mark.long]

BACKLOG = 10
# A waiter never looks again by itself, so only a wake-up can end its wait in time.
PROGRAM = f"""
from plangate.cli import main
from plans.wakeups import fallback, task_queue
fallback.RECHECK_SECONDS, task_queue.MAX_BACKLOG = 600, {BACKLOG}
main()
"""
BRIEF = {"id": "brief", "tool": "put", "require": {"expires": 1}}


@pytest.fixture(scope="module")
def redis(new_redis):
    return new_redis()


@pytest.fixture(scope="module")
def server(new_server, postgres, redis):
    server = new_server(migrated_postgres(), {"PLANGATE_CONCURRENCY": "4"}, redis.url)
    server.program = [sys.executable, "-c", PROGRAM]
    return server.populate()


@pytest.fixture(scope="module")
def twin(server):
    twin = server.twin()
    twin.start()
    yield twin
    twin.kill()


@pytest.fixture(scope="module")
def release():
    return threading.Event()


@pytest.fixture(scope="module")
def service(server, release):
    with Outside() as outside:
        slow = outside.tool("/slow", "write", lambda call: release.wait(300) and (200, {}))
        tools = {"slow": slow, "quick": outside.tool("/quick"), "pay": outside.tool("/pay", "high")}
        server.apply_policy(tools=tools, rules=[BRIEF])
        yield outside
        outside.shutdown()


@pytest.fixture(autouse=True)
def outside(service, release):
    service.calls.clear()
    release.clear()
    yield service
    release.set()


@pytest.fixture
def database(server):
    with psycopg.connect(server.env["DATABASE_URL"], autocommit=True) as connection:
        yield connection


def succeed(*plans):
    until(lambda: all(plan.state == "succeeded" for plan in plans), 120)


def test_each_approved_call_is_made_once(server, twin, outside):
    def run(number):
        here, there = (server, twin) if number % 2 else (twin, server)
        plan = here.submit([step("a", "quick"), step("b", "quick"), pay("p", number, ["a", "b"])])
        PlanDriver(there, plan.id, "agent").decide(until(lambda: plan.gate("p"), 120))
        return plan

    with ThreadPoolExecutor(4) as pool:
        succeed(*pool.map(run, range(12)))
    assert sorted(call.args["amount"] for call in outside.calls_to("/pay")) == list(range(12))
    server.cli("verify")


@pytest.mark.parametrize("listener", ["connected", "cut off"])
def test_a_change_on_one_server_wakes_a_waiter_on_another(server, twin, database, listener):
    plan = server.submit([step("a")])
    afar, events = PlanDriver(twin, plan.id, "agent"), f"/events?after={plan.events()[-1]['seq']}"
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(afar.get, f"{events}&wait=60")
        assert afar.get(f"{events}&wait=0.5")["items"] == []
        if listener == "cut off":
            listeners = "pg_stat_activity WHERE query LIKE 'LISTEN%' AND datname = current_database()"
            assert len(database.execute(f"SELECT pg_terminate_backend(pid) FROM {listeners}").fetchall()) == 2
        plan.claim()
        assert waiter.result(40)["items"][0]["type"] == "attempt.started"


def test_a_slow_tool_holds_up_no_other_tool_and_no_timer(server, outside, release):
    wide = server.submit([step(n, "slow", args={"n": n}) for n in range(8)])
    others = [server.submit([step("a", "slow", args={"n": -1})]) for _ in range(6)]
    until(lambda: outside.calls, 60)
    plan = server.submit([step("run", "quick"), step("lapses", "put")])
    until(lambda: plan.states() == {"run": "succeeded", "lapses": "failed"})
    assert len(outside.calls_to("/slow")) <= 4, "two on each worker at most"
    release.set()
    succeed(wide, *others)


def test_a_plan_that_stays_locked_stops_no_other_clock(server, database):
    locked = server.submit([step("lapses", "put")])
    with database.transaction():
        database.execute("SELECT 1 FROM plans_plan WHERE plan_id = %s FOR UPDATE", [locked.id])
        plan = server.submit([step("lapses", "put")])
        until(lambda: plan.failure("lapses") == "expired")
    until(lambda: locked.failure("lapses") == "expired")
    assert len(locked.events("gate.expired")) == len(plan.events("gate.expired")) == 1


@pytest.mark.parametrize("fault", ["hung", "down"])
def test_people_decide_while_redis_is_away_and_workers_recover(server, redis, outside, fault):
    redis.process.send_signal(signal.SIGSTOP) if fault == "hung" else redis.crash()
    try:
        complaints = server.log.count("The broker takes no messages")
        plans = [server.submit([pay("p", number)]) for number in range(3)]
        for plan in plans:
            plan.decide(plan.gate("p"))
        until(lambda: server.log.count("The broker takes no messages") > complaints)
        assert {plan.states()["p"] for plan in plans} == {"ready"}
    finally:
        redis.process.send_signal(signal.SIGCONT) if fault == "hung" else redis.start()
    succeed(*plans)
    assert len(outside.calls) == 3


def test_without_workers_timers_run_and_tasks_do_not_pile_up(server, twin, redis):
    for worker in server.workers:
        worker.terminate()
    assert [worker.wait(60) for worker in server.workers] == [0, 0]
    plans = [server.submit([step("a", "quick")]) for _ in range(3 * BACKLOG)]
    lapsing = server.submit([step("lapses", "put")])
    until(lambda: lapsing.failure("lapses") == "expired" and "Is `plangate worker` running?" in server.log)
    assert BACKLOG <= redis.client.llen("plangate") <= 2 * BACKLOG
    redis.client.flushall()
    server.start()
    succeed(*plans)
    assert "Traceback" not in server.log
