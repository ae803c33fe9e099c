"""A call while many long runs are in use. Run `python -m benchmarks.long_runs [RUNS] [CHECKOUT ...]`.

Each run is as long as a day's conversation. The calls go round the first 8 runs, the first 24, and then all of them.
"""

import sys
import uuid
from itertools import cycle, islice

from benchmarks.report import report
from benchmarks.servers import checkouts, index_audit, megabytes, processor_seconds, serving, settle
from tests.support.api import step

STEPS, CALLS = 1100, 96


def call(server, run):
    answer = server.call("agent", "POST", "/calls", {"plan_id": run, "call_id": uuid.uuid4().hex, "tool": "read"})
    server.call("agent", "POST", f"/attempts/{answer['attempt_id']}/result", {"status": "succeeded"})


def call_ms(server, runs):
    for run in runs:
        call(server, run)
    index_audit(server)
    settle(server)
    before, calls = processor_seconds(server), max(CALLS, len(runs))
    for run in islice(cycle(runs), calls):
        call(server, run)
    return (processor_seconds(server) - before) / calls * 1000


def measure(checkout, most):
    steps = [step(f"s{n}", after=["s0"][:n], args={"path": f"{n}.txt"}) for n in range(STEPS)]
    runs, times = [], {}
    with serving(checkout=checkout) as server:
        for count in sorted({8, 24, most}):
            runs += [server.submit(steps, open=True).id for _ in range(count - len(runs))]
            times[count] = call_ms(server, runs)
            about = {"times_8": round(times[count] / times[8], 2), "target": 1.3, "MiB": round(megabytes(server))}
            report(f"a call among {count} runs", times[count], "ms of processor time", **about, checkout=checkout.name)


if __name__ == "__main__":
    for checkout in checkouts():
        measure(checkout, next((int(word) for word in sys.argv if word.isdecimal()), 240))
