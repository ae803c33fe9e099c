"""Pages while 2,000 agents wait and 20 pages are open. Run `python -m benchmarks.crowd [SETUP ...]`.

Each agent has a plan at a gate, and waits for its step in a long poll. They share one token, which is the hard case.
The open pages follow changes as `static/js/live.js` does, and one person goes from page to page. In the second half a
gate is approved each second: its agent gets the step and reports on it, the next gate opens, and the Inbox changes.
"""

import html
import itertools
import re
import sys
import threading
import time
from statistics import median, quantiles

import httpx
import psutil

from benchmarks.report import milliseconds, report
from benchmarks.servers import SETUPS, load, megabytes, serving, signed_in
from benchmarks.waiting import WAIT_SECONDS, Waiters
from tests.support.api import pay
from tests.support.services import until

AGENTS, OPEN_PAGES, SECONDS = 2000, 20, 20
ARRIVAL_SECONDS = WAIT_SECONDS  # so that polls are renewed evenly, and both halves meet as many


class Crowd:
    def __init__(self, server):
        self.server, self.errors, self.updates, self.is_over = server, [], 0, False
        server.http = httpx.Client(base_url=server.url, timeout=60, trust_env=False, limits=httpx.Limits())
        steps = [pay(f"pay-{n}", n, after=[f"pay-{n - 1}"][:n]) for n in range(2)]
        self.plans = [server.submit(steps) for _ in range(AGENTS)]
        self.person = signed_in(server, "reviewer")

    def repeat(self, action):
        def loop():
            while not self.is_over:
                try:
                    action()
                except (AssertionError, httpx.HTTPError) as error:
                    self.errors += [] if self.is_over else [error]

        threading.Thread(target=loop, daemon=True).start()

    def keep_open(self, address):
        live = html.unescape(re.search('data-live="([^"]+)"', load(self.person, address).text)[1])

        def follow():
            nonlocal live
            answer = load(self.person, live)
            live, self.updates = answer.headers.get("Live-Next", live), self.updates + bool(answer.text)
            time.sleep(0.15)

        self.repeat(follow)

    def approve_each_second(self, approved_at):
        plans = iter(self.plans)

        def approve():
            plan = next(plans)
            gate, approved_at[plan.id] = plan.gates()[0], time.perf_counter()
            plan.decide(gate)
            time.sleep(1)

        self.repeat(approve)


def browse(person, pages, **about):
    times, end = [], time.monotonic() + SECONDS
    for address in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(pages)):
        times.append(milliseconds(load, person, address))
        time.sleep(0.1)
    report("a page", median(times), "ms", loads=len(times), **about)
    report("a page, 95th percentile", slow := quantiles(times, n=20)[-1], "ms", target=200, **about)
    return slow


def measure(setup):
    with serving(setup) as server:
        crowd, approved_at, process = Crowd(server), {}, psutil.Process(server.process.pid)
        for plan in crowd.plans[: OPEN_PAGES // 2]:
            crowd.keep_open("/")
            crowd.keep_open(f"/plans/{plan.id}/")
        last = crowd.plans[-1]
        pages = ["/", f"/gates/{last.gates()[0]['id']}/", f"/plans/{last.id}/", "/plans/", f"/plans/{last.id}/history/"]
        with Waiters(server, [plan.id for plan in crowd.plans], arrival_seconds=ARRIVAL_SECONDS) as agents:
            time.sleep(ARRIVAL_SECONDS)
            until(lambda: process.num_fds() > AGENTS, 120)
            time.sleep(5)  # for their first looks
            held = {"threads": process.num_threads(), "files": process.num_fds()}
            report("memory while they wait", megabytes(server), "MiB", setup=setup, **held)
            calm = browse(crowd.person, pages, setup=setup, approving=False)
            crowd.approve_each_second(approved_at)
            busy = browse(crowd.person, pages, setup=setup, approving=True)
            crowd.is_over = True
    report("a page, 95th percentile: ratio", busy / calm, "times", setup=setup, target=1.5)
    waits = [(at - approved_at[id]) * 1000 for id, at in agents.claimed_at.items()]
    report("approval to the agent's claim", median(waits), "ms", setup=setup, approvals=len(waits))
    report("live updates", crowd.updates, "", setup=setup)
    errors = crowd.errors + agents.errors
    report("errors", len(errors), "", setup=setup, first=str(errors[:1]), target=0)


if __name__ == "__main__":
    for setup in sys.argv[1:] or SETUPS:
        measure(setup)
