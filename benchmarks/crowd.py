"""Pages while 200 agents wait and 20 pages are open. Run `python -m benchmarks.crowd [SETUP ...]`.

Each agent has a plan at a gate, and waits for its step in a long poll. They share one token, which is the hard case.
The open pages follow changes as `static/js/live.js` does, and one person goes from page to page. In the second half a
gate is approved each second: its agent gets the step and reports on it, the next gate opens, and every Inbox changes.
"""

import html
import itertools
import re
import sys
import threading
import time
from statistics import median, quantiles

import httpx

from benchmarks.report import milliseconds, report
from benchmarks.servers import SETUPS, load, serving, signed_in
from tests.support.api import pay

AGENTS, OPEN_PAGES, SECONDS = 200, 20, 30


class Crowd:
    def __init__(self, server):
        self.server, self.errors, self.claimed_at, self.updates, self.is_over = server, [], {}, 0, False
        server.http = httpx.Client(base_url=server.url, timeout=60, trust_env=False, limits=httpx.Limits())
        steps = [pay(f"pay-{n}", n, after=[f"pay-{n - 1}"][:n]) for n in range(10)]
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

    def be_agent(self, plan):
        def work():
            if claim := plan.claim(wait=30):
                self.claimed_at[plan.id] = time.perf_counter()
                plan.finish(claim)

        self.repeat(work)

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
    report("a page, 95th percentile", quantiles(times, n=20)[-1], "ms", target=200, **about)


def measure(setup):
    with serving(setup) as server:
        crowd, approved_at = Crowd(server), {}
        for plan in crowd.plans:
            crowd.be_agent(plan)
        for plan in crowd.plans[: OPEN_PAGES // 2]:
            crowd.keep_open("/")
            crowd.keep_open(f"/plans/{plan.id}/")
        last = crowd.plans[-1]
        pages = ["/", f"/gates/{last.gates()[0]['id']}/", f"/plans/{last.id}/", "/plans/", f"/plans/{last.id}/history/"]
        time.sleep(8)  # for the last agents to arrive
        browse(crowd.person, pages, setup=setup, approving=False)
        crowd.approve_each_second(approved_at)
        browse(crowd.person, pages, setup=setup, approving=True)
        crowd.is_over = True
    waits = [(at - approved_at[id]) * 1000 for id, at in crowd.claimed_at.items()]
    report("approval to the agent's claim", median(waits), "ms", setup=setup, approvals=len(waits))
    report("live updates", crowd.updates, "", setup=setup)
    report("errors", len(crowd.errors), "", setup=setup, first=str(crowd.errors[:1]), target=0)


if __name__ == "__main__":
    for setup in sys.argv[1:] or SETUPS:
        measure(setup)
