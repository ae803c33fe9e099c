"""What 10,000 stored plans do to a real server's speed and memory. Run `python -m benchmarks.growth [SETUP]`."""

import sys
import time
from statistics import median

from benchmarks.calls import TOOLS, chain, steps_a_second
from benchmarks.report import report
from benchmarks.servers import megabytes, serving
from tests.support.services import until

STOPS = (0, 1000, 2500, 5000, 7500, 10_000)
REST_SECONDS = 12  # for the timers to index the last plans


def measure(server):
    server.apply_policy(tools=TOOLS)
    stored, costs = 0, {}
    for stop in STOPS:
        while stored < stop:
            plan, stored = server.submit(chain(2)), stored + 1
            if stored % 4 == 0:
                until(lambda plan=plan: plan.state == "succeeded")
        time.sleep(REST_SECONDS)
        report("idle memory", megabytes(server), "MiB", plans=stored, target=150)
        costs[stop] = 1000 / median(steps_a_second(server) for _ in range(7))
        report("a step in a chain", costs[stop], "ms", plans=stored)
    report("a step at 10,000 plans, against 1,000", costs[10_000] / costs[1000], "times", target=1.3)


if __name__ == "__main__":
    with serving(*sys.argv[1:]) as server:
        measure(server)
