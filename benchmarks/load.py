"""The slowest decision and the slowest call while one agent is as heavy as the limits allow.

Run `python -m benchmarks.load [SETUP] [LOAD ...] [CHECKOUT ...]`. Five times a second, a reviewer rejects another
agent's gate, and that agent asks about a call. A load that yields is measured only from there on.
"""

import inspect
import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import count

import psutil

from benchmarks.report import milliseconds, report
from benchmarks.servers import SETUPS, checkouts, megabytes, named, serving, settle
from benchmarks.waiting import Waiters, claims
from plangate.server.connection_limit import raise_file_limit
from tests.support.api import pay, step

HEAVY = "heavy"
TOOLS = {"hang": {"risk": "read", "run": {"python": "benchmarks.tools:hang"}}}
TOOLS["export"] = {"risk": "read", "secret": ["key"], "secret_output": ["token"]}
FLOOD_SECONDS = 15
SPARE_GATES = 100

ids = (f"heavy-{n}" for n in count())


def post(server, path, **body):
    """A refusal is as good an answer as any, and a fault is not."""
    headers = {"Authorization": f"Bearer {server.tokens[HEAVY]}", "Content-Type": "application/json"}
    answer = server.http.post(f"/api/v1{path}", content=json.dumps(body), headers=headers, timeout=600)
    assert not answer.is_server_error, answer.text
    return answer


def submit(server, steps, **fields):
    post(server, "/plans", plan_id=(id := next(ids)), goal="A goal", steps=steps, **fields)
    return id


def together(times, action):
    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(action, range(times)))


def slow_rules(server):
    def send(plan):
        checks = [{"each": "facts.n", "check": f"facts.n.size() > item || item == {plan}{n}"} for n in range(25)]
        submit(server, [step("s", preconditions=checks)], facts={"n": list(range(2500))})

    together(2, lambda n: send(n + 1))


def deep_expression(server):
    check = "[1]" + ".map(a,{a:a})" * 16 + " == []"
    post(server, "/validate", goal="A goal", steps=[step("s", preconditions=[{"check": check}])])


def references(server):
    steps = [step(n, args={"n": n, "copies": ["${facts.text}"] * 100}) for n in range(8)]
    submit(server, steps, facts={"text": random.randbytes(50_000).hex()})


def long_run(server):
    for n in range(300):
        call = post(server, "/calls", plan_id="run", call_id=f"c{n}", tool="read", args={"text": f"{n:1000}"}).json()
        post(server, f"/attempts/{call['attempt_id']}/result", status="succeeded")


def silent_connections(server):
    raise_file_limit()
    process = psutil.Process(server.process.pid)
    limits = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (1024, limits[1]))
    with ExitStack() as stack:
        stack.callback(process.rlimit, psutil.RLIMIT_NOFILE, limits)
        for _ in range(1500):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        time.sleep(2)


def long_polls(server):
    process = psutil.Process(server.process.pid)
    with Waiters(server, claims, [submit(server, [pay("p")])] * 500, HEAVY, spread=False, pause=0) as waiters:
        time.sleep(5)
        report("threads under 500 long polls", process.num_threads(), "", files=process.num_fds())
    assert not waiters.errors, waiters.errors[0]


def hung_calls(server):
    for _ in range(40):
        submit(server, [step(n, "hang", args={"n": n}) for n in range(16)])
    time.sleep(2)


def many_plans(server):
    """For a set time: it takes minutes to reach the limit on an agent's live plans."""
    end = time.monotonic() + FLOOD_SECONDS

    def flood(_):
        while time.monotonic() < end:
            submit(server, [pay("p")])

    together(16, flood)


def gated_steps(server):
    together(2, lambda _: submit(server, [pay(n, n + 1) for n in range(5000)]))


def large_result(server):
    call = post(server, "/calls", plan_id="large", call_id="c", tool="export", args={"key": "a-long-password"}).json()
    rows = [{"id": n, "name": f"customer {n}", "tags": ["a", "b"]} for n in range(160_000)]
    body = json.dumps({"status": "succeeded", "output": {"rows": rows}}).encode()
    yield
    server.call(HEAVY, "POST", f"/attempts/{call['attempt_id']}/result", body)


def cancelled_gates(server):
    plan = submit(server, [pay(n, n + 1) for n in range(5000)])
    yield
    post(server, f"/plans/{plan}/cancel").raise_for_status()


def new_rule(server):
    """Over whatever gates the earlier loads left."""
    server.apply_policy(
        tools=TOOLS, rules=[{"id": "two", "tool": "pay", "when": "args.amount > 1", "require": {"quorum": 2}}]
    )
    time.sleep(10)


LOADS = (
    *(slow_rules, deep_expression, references, long_run, silent_connections),
    *(large_result, cancelled_gates, long_polls, hung_calls, many_plans, gated_steps, new_rule),
)


def at_a_gate(server):
    plan = server.submit([pay("p", 1)])
    return plan, plan.gate("p")


def call_ms(server):
    body = {"plan_id": "light", "call_id": next(ids), "tool": "pay", "args": {"amount": 1, "to": next(ids)}}
    return milliseconds(server.call, "agent", "POST", "/calls", body)


def slowest(action, loading):
    times = []
    while not (times and loading.done()):
        times.append(action())
        time.sleep(0.2)
    return max(times)


def measure(server, load, spare, **about):
    def decision_ms():
        plan, gate = spare.pop() if spare else at_a_gate(server)
        return milliseconds(plan.decide, gate, "reject")

    # Beforehand, or a submission would sit out the very wait that is looked for.
    spare += [at_a_gate(server) for _ in range(SPARE_GATES - len(spare))]
    run = partial(load, server)
    if inspect.isgeneratorfunction(load):
        next(prepared := run())
        run = partial(next, prepared, None)
    settle(server)
    start = time.monotonic()
    with ThreadPoolExecutor(2) as pool:
        loading = pool.submit(run)
        calling = pool.submit(slowest, partial(call_ms, server), loading)
        times = {"decision": slowest(decision_ms, loading), "call": calling.result()}
        loading.result()
    about |= {"seconds": round(time.monotonic() - start, 1), "MiB": round(megabytes(server))}
    for what, ms in times.items():
        report(f"the slowest {what} during {load.__name__}", ms, "ms", target=500, **about)


if __name__ == "__main__":
    (setup,) = named(SETUPS, ["embedded"])
    for checkout in checkouts():
        with serving(setup, checkout) as server:
            server.add_user(HEAVY, "agent")
            server.apply_policy(tools=TOOLS)
            spare = []
            for load in named(LOADS):
                measure(server, load, spare, setup=setup, checkout=checkout.name)
