"""What waiting agents cost. Run `python -m benchmarks.crowd [SETUP ...] [CROWD ...] [CHECKOUT ...]`.

In `calls` and `claims`, 2,000 agents each wait in a long poll at a gate of their own plan. They share one token, which
is the hard case. Then 20 pages are opened, which follow changes as `static/js/live.js` does, and one person goes from
page to page. In the second half a gate is approved each second, so its agent is answered and every open Inbox changes.
In `hooks`, 500 assistants only wait. In `one_run`, 500 calls wait in the same run.
"""

import html
import itertools
import re
import threading
import time
from functools import partial
from statistics import median, quantiles

import httpx
import psutil

from benchmarks.report import milliseconds, report
from benchmarks.servers import (
    SETUPS,
    checkouts,
    index_audit,
    load,
    megabytes,
    named,
    processor_seconds,
    serving,
    settle,
    signed_in,
)
from benchmarks.waiting import Waiters, calls, claims, hooks, question
from tests.support.api import PlanDriver, pay
from tests.support.services import until

AGENTS, HOOKS, IN_ONE_RUN, FEW, OPEN_PAGES, SECONDS = 2000, 500, 500, 10, 20, 10


class Crowd:
    def __init__(self, server, kind):
        self.server, self.kind, self.errors, self.is_over = server, kind, [], False
        server.http = httpx.Client(base_url=server.url, timeout=60, trust_env=False, limits=httpx.Limits())
        self.person = signed_in(server, "reviewer")

    def at_gates(self, names):
        for name in names:
            if self.kind is claims:
                self.server.submit([pay("pay")], plan_id=name)
            else:
                self.server.call("agent", "POST", "/calls", question(name))
        return names

    def plan(self, name):
        return PlanDriver(self.server, name, "agent")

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
            live = load(self.person, live).headers.get("Live-Next", live)
            time.sleep(0.15)

        self.repeat(follow)

    def approval_ms(self, agents, name, pause):
        """From just before the decision is sent until the agent has its answer."""
        plan = self.plan(name)
        (gate,) = plan.gates()
        time.sleep(pause)
        start = time.perf_counter()
        plan.decide(gate)
        return (until(lambda: agents.answered_at.get(name), 60) - start) * 1000

    def browse(self, name, seconds):
        gate = self.plan(name).gates()[0]["id"]
        pages = ["/", f"/gates/{gate}/", f"/plans/{name}/", "/plans/", f"/plans/{name}/history/"]
        times, end = [], time.monotonic() + seconds
        while time.monotonic() < end:
            for address in pages:
                times.append(milliseconds(load, self.person, address))
                time.sleep(0.05)
        return times


def share_of_a_core(server, seconds):
    before = processor_seconds(server)
    time.sleep(seconds)
    return (processor_seconds(server) - before) / seconds * 100


def of_hooks(server, **about):
    with Waiters(server, hooks, [f"hook-{n}" for n in range(HOOKS)]) as agents:
        until(lambda: time.sleep(1) or server.call("viewer", "GET", f"/gates?after={HOOKS - 1}")["items"], 120)
        index_audit(server)
        time.sleep(SECONDS)  # by when the fallback poll has begun to wake them
        report(f"processor for {HOOKS} waiting hooks", share_of_a_core(server, SECONDS), "%", target=3, **about)
    assert not agents.errors, agents.errors[0]
    assert not agents.answered_at


def of_one_run(server, **about):
    def approval_ms(runs):
        """In processor time, with all that it sets off. Each call is at the start of its poll, so none is renewed."""
        for name, run in runs.items():
            gates[name] = server.call("agent", "POST", "/calls", question(name, run))["gate"]
        with Waiters(
            server, lambda post, name, waits: calls(post, name, waits, runs[name]), runs, spread=False
        ) as agents:
            settle(server)
            before = processor_seconds(server)
            for name in list(runs)[:FEW]:
                PlanDriver(server, runs[name], "agent").decide(gates[name])
                until(lambda name=name: name in agents.answered_at)
                settle(server)
            return (processor_seconds(server) - before) / FEW * 1000

    gates = {}
    alone = approval_ms({f"alone-{n}": f"run-{n}" for n in range(FEW)})
    among = approval_ms({f"among-{n}": "run" for n in range(IN_ONE_RUN)})
    report("an approval alone in its run", alone, "ms of processor time", **about)
    report(f"an approval among {IN_ONE_RUN} calls / alone", among / alone, "times", target=2, **about)


def of_polls(server, kind, **about):
    crowd, process = Crowd(server, kind), psutil.Process(server.process.pid)
    few = crowd.at_gates([f"few-{n}" for n in range(FEW)])
    crowd.browse(few[0], 0.1)
    empty_page = median(crowd.browse(few[0], 2))
    with Waiters(server, kind, few) as agents:
        idle_approval = median(crowd.approval_ms(agents, name, 0.2) for name in few)
    names = crowd.at_gates([f"agent-{n}" for n in range(AGENTS)])
    index_audit(server)
    idle_page = median(crowd.browse(names[-1], 3))
    report("a page on an idle server", idle_page, "ms", gates=AGENTS, with_few_gates=round(empty_page, 2), **about)
    report("approval to the answer on an idle server", idle_approval, "ms", **about)
    with Waiters(server, kind, names) as agents:
        until(lambda: process.num_fds() > AGENTS, 120)
        # One more poll queues behind their first looks, so it is prompt only once those are done.
        until(lambda: milliseconds(crowd.plan(names[0]).claim, wait=0.01, tools=["none"]) < 300, 120)
        report(f"processor for {AGENTS} waiting agents", share_of_a_core(server, SECONDS), "%", target=10, **about)
        report("memory", megabytes(server), "MiB", threads=process.num_threads(), **about)
        for name in names[: OPEN_PAGES // 2]:
            crowd.keep_open("/")
            crowd.keep_open(f"/plans/{name}/")
        calm, approvals, to_approve = crowd.browse(names[-1], SECONDS), [], iter(names)
        crowd.repeat(lambda: approvals.append(crowd.approval_ms(agents, next(to_approve), 1)))
        busy = crowd.browse(names[-1], SECONDS)
        until(lambda: len(approvals) >= 3 or crowd.errors or agents.errors, 120)
        crowd.is_over = True
    errors = crowd.errors + agents.errors
    report("errors", len(errors), "", first=str(errors[:1]), target=0, **about)
    for what, times in (("a page", calm), ("a page, while gates are approved", busy)):
        report(what, median(times), "ms", percentile_95=round(quantiles(times, n=20)[-1]), loads=len(times), **about)
    report("a page / on an idle server", median(calm) / idle_page, "times", target=2, **about)
    report("approval to the answer", median(approvals), "ms", approvals=len(approvals), **about)
    report("approval to the answer / on an idle server", median(approvals) / idle_approval, "times", target=3, **about)


CROWDS = {
    "calls": partial(of_polls, kind=calls),
    "claims": partial(of_polls, kind=claims),
    "hooks": of_hooks,
    "one_run": of_one_run,
}

if __name__ == "__main__":
    for setup, name, checkout in itertools.product(named(SETUPS), named(list(CROWDS)), checkouts()):
        with serving(setup, checkout) as server:
            CROWDS[name](server, setup=setup, crowd=name, checkout=checkout.name)
