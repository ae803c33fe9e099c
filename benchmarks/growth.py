"""What 10,000 stored plans do to a real server's speed and memory. Run `python -m benchmarks.growth [SETUP]`."""

import sys
import time
from statistics import median

from benchmarks.calls import TOOLS, chain, steps_a_second
from benchmarks.report import report
from benchmarks.servers import megabytes, serving
from tests.support.services import until

FEW, BATCHES = 1000, (1000, 1500, 2500, 2500, 2500)
REST_SECONDS = 12  # for the timers to index the last plans


def store(server, count):
    for number in range(1, count + 1):
        plan = server.submit(chain(2))
        if number % 20 == 0:
            until(lambda plan=plan: plan.state == "succeeded")
    time.sleep(REST_SECONDS)


def measure(small, large):
    for server in (small, large):
        server.apply_policy(tools=TOOLS)
    store(small, FEW)
    stored = 0
    for more in (0, *BATCHES):
        store(large, more)
        stored += more
        report("idle memory", megabytes(large), "MiB", plans=stored, target=150)
    # In turns, as the machine drifts.
    ratio = median(steps_a_second(small) / steps_a_second(large) for _ in range(21))
    report(f"a step at {stored} plans, against {FEW}", ratio, "times", target=1.3)


if __name__ == "__main__":
    with serving(*sys.argv[1:]) as small, serving(*sys.argv[1:]) as large:
        measure(small, large)
