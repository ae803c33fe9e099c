"""How soon and often a server calls tools. Run `python -m benchmarks.calls [SETUP ...] [PART ...] [CHECKOUT ...]`.

The parts are `approval`, `chain` and `long_chain`. The checkouts take turns, so that all meet the same noise.
"""

import random
import time
from contextlib import ExitStack
from datetime import datetime
from statistics import median

from benchmarks.report import report
from benchmarks.servers import SETUPS, checkouts, named, serving
from tests.support.api import step
from tests.support.outside import Outside
from tests.support.services import until

TOOLS = {
    "nothing": {"risk": "read", "run": {"python": "benchmarks.tools:nothing"}},
    "clock": {"risk": "high", "run": {"python": "benchmarks.tools:clock"}},
}


def chain(size):
    return [step(n, "nothing", after=[n - 1][:n]) for n in range(size)]


def steps_a_second(server, size=100):
    """From before the plan is sent, so with its validation, to the time of its last event."""
    start = time.time()
    plan = server.submit(chain(size))
    time.sleep(size / 100)  # asking sooner would slow the server that is being measured
    until(lambda: plan.get(f"/events?after={5 * size}&limit=1")["items"] and plan.state == "succeeded")
    last = plan.get(f"/events?after={5 * size}&limit=1000")["items"][-1]
    assert last["type"] == "plan.succeeded"
    return size / (datetime.fromisoformat(last["at"]).timestamp() - start)


def approval_ms(server, tool):
    """From just before the decision is sent. The pause lets the server go idle, as it is while a person reads."""
    plan = server.submit([step("call", tool)])
    gate = plan.gate("call")
    time.sleep(random.uniform(0.2, 0.4))
    start = time.time()
    plan.decide(gate)
    time.sleep(0.1)
    until(lambda: plan.state == "succeeded")
    return (plan.step("call")["output"] - start) * 1000


def measures(part):
    """The name and the unit of each, how often it is taken, and how."""
    if part == "approval":
        yield "approval to the call of a function", "ms", 30, lambda server: approval_ms(server, "clock")
        yield "approval to the call of an HTTP service", "ms", 30, lambda server: approval_ms(server, "post")
    elif part == "chain":
        yield "a chain of 100 steps", "steps/s", 7, steps_a_second
    else:
        yield "a chain of 1000 steps", "steps/s", 3, lambda server: steps_a_second(server, 1000)


def measure(setup):
    with ExitStack() as stack, Outside() as outside:
        servers = [stack.enter_context(serving(setup, checkout)) for checkout in checkouts()]
        for server in servers:
            server.apply_policy(tools={**TOOLS, "post": outside.tool("/", "high", lambda call: (200, time.time()))})
            steps_a_second(server)  # each process imports and connects at its first call
        for part in named(["approval", "chain", "long_chain"]):
            for name, unit, times, take in measures(part):
                found = zip(*([take(server) for server in servers] for _ in range(times)), strict=True)
                for checkout, values in zip(checkouts(), found, strict=True):
                    report(name, median(values), unit, setup=setup, checkout=checkout.name)


if __name__ == "__main__":
    for setup in named(SETUPS):
        measure(setup)
