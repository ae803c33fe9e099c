"""What a guarded call that needs no person costs. Run `python -m benchmarks.guard [call] [late] [CHECKOUT ...]`.

Each side has its own server and its own agent's process. The sides take turns, call by call, so that all meet the same
noise. A call brings two new messages, as an adapter's does, unless its release has none.
"""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from statistics import median

from benchmarks.report import report
from benchmarks.servers import bytes_stored, checkouts, named, processor_seconds, serving
from tests.support.server import ROOT

CALLS = 300
EARLY, LATE, AROUND = 30, 3000, 25  # one call alone is mostly noise, so its neighbours count too
IMPORT = "import time; start = time.perf_counter(); import plangate_client; print(time.perf_counter() - start)"
AGENT = """
import sys, time
from plangate_client import Run, guard

write = guard(tool="write")(lambda number: number)
with Run("Warm up"):
    for number in range(20):
        write(number)
with Run("Measure the guard") as run:
    for number, _ in enumerate(sys.stdin):
        start = time.perf_counter()
        if hasattr(run, "add_message"):
            said = ("user", f"Could you look at order {number} too?"), ("assistant", "I will do that now.")
            run._calls.outbox.add([run._ids.message(*each) for each in said])
        write(number)
        print(time.perf_counter() - start, flush=True)
"""


class Side:
    def __init__(self, server, agent):
        self.server, self._agent = server, agent

    def call_ms(self):
        print(file=self._agent.stdin, flush=True)
        return 1000 * float(self._agent.stdout.readline())

    def bytes_stored(self):
        return sum(bytes_stored(self.server).values())


@contextmanager
def side(checkout=ROOT):
    with serving(checkout=checkout) as server:
        env = {**os.environ, "PLANGATE_URL": server.url, "PLANGATE_TOKEN": server.tokens["agent"]}
        env["PYTHONPATH"] = str(checkout / "client/src")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", AGENT], env=env, cwd=server.home, **pipes) as agent:
            yield Side(server, agent)


def in_turns(sides, calls):
    return [median(times) for times in zip(*([each.call_ms() for each in sides] for _ in range(calls)), strict=True)]


def call():
    seconds = median(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(7))
    report("import", 1000 * seconds, "ms", target=300)
    with ExitStack() as stack:
        sides = [stack.enter_context(side(checkout)) for checkout in checkouts()]
        in_turns(sides, 1)
        before = [processor_seconds(each.server) for each in sides]
        times = in_turns(sides, CALLS)
        for each, was, ms, checkout in zip(sides, before, times, checkouts(), strict=True):
            in_server = round((processor_seconds(each.server) - was) / CALLS * 1000, 2)
            report("a call", ms, "ms", server_processor_ms=in_server, checkout=checkout.name)
    for ms, checkout in list(zip(times, checkouts(), strict=True))[1:]:
        report(f"a call / a call at {checkout.name}", times[0] / ms, "times")


def late():
    with side() as early, side() as late:
        in_turns([late], LATE - AROUND)
        in_turns([early], EARLY - AROUND)
        before = early.bytes_stored(), late.bytes_stored()
        times = in_turns([early, late], 2 * AROUND)
        sizes = [(each.bytes_stored() - was) / (2 * AROUND) for each, was in zip([early, late], before, strict=True)]
    for what, unit, (first, last) in (("time", "ms", times), ("storage", "bytes", sizes)):
        report(f"{what} of call {EARLY}", first, unit)
        report(f"{what} of call {LATE}", last, unit)
        report(f"{what} of call {LATE} / call {EARLY}", last / first, "times", target=1.3)


if __name__ == "__main__":
    for measure in named([call, late]):
        measure()
