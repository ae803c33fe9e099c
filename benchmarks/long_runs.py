"""A call while many long runs are in use. Run `python -m benchmarks.long_runs [RUNS] [CHECKOUT ...]`.

Each run is as long as a day's conversation. The calls go round the first 8 runs, the first 24, and then all of them.
The three take turns, so that all meet the same noise.
"""

import sys
import uuid
from itertools import cycle, islice
from statistics import median

from benchmarks.report import report
from benchmarks.servers import checkouts, index_audit, megabytes, processor_seconds, serving, settle
from tests.support.api import step

STEPS, CALLS, ROUNDS = 1100, 96, 5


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
    counts = sorted({8, 24, most})
    with serving(checkout=checkout) as server:
        runs = [server.submit(steps, open=True).id for _ in range(counts[-1])]
        rounds = [[call_ms(server, runs[:count]) for count in counts] for _ in range(ROUNDS)]
        times = dict(zip(counts, map(median, zip(*rounds, strict=True)), strict=True))
        for count, ms in times.items():
            about = {"times_8": round(ms / times[8], 2), "target": 1.3, "MiB": round(megabytes(server))}
            report(f"a call among {count} runs", ms, "ms of processor time", **about, checkout=checkout.name)


if __name__ == "__main__":
    for checkout in checkouts():
        measure(checkout, next((int(word) for word in sys.argv if word.isdecimal()), 240))
