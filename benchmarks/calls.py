"""How soon and how often a real server calls tools. Run `python -m benchmarks.calls [SETUP ...]`."""

import random
import sys
import time
from datetime import datetime
from statistics import median

from benchmarks.report import report
from benchmarks.servers import SETUPS, serving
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


def measure(setup):
    with serving(setup) as server, Outside() as outside:
        server.apply_policy(tools={**TOOLS, "post": outside.tool("/", "high", lambda call: (200, time.time()))})
        steps_a_second(server)  # each process imports and connects at its first call
        for name, tool in (("a function", "clock"), ("an HTTP service", "post")):
            times = [approval_ms(server, tool) for _ in range(30)]
            report(f"approval to the call of {name}", median(times), "ms", setup=setup)
        for size, runs in ((100, 7), (1000, 3)):
            rate = median(steps_a_second(server, size) for _ in range(runs))
            report(f"a chain of {size} steps", rate, "steps/s", setup=setup)


if __name__ == "__main__":
    for setup in sys.argv[1:] or SETUPS:
        measure(setup)
