"""Every page and live fragment opens while agents, reviewers and timers change what it shows."""

import itertools
import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest

from tests.plangate.test_visibility import ACROSS_PLANS, OF_ONE_PLAN
from tests.support.api import PlanDriver, pay, step

pytestmark = [pytest.mark.slow, pytest.mark.long]

EXPIRING = {"id": "soon", "tool": "put", "require": {"expires": "1s"}}


def keep_calling(server, moves):
    for number in iter(moves.get, None):
        tool = {0: "pay", 5: "put"}.get(number % 10, "read")
        call = {"plan_id": "run", "call_id": str(number), "tool": tool, "args": {"amount": number}}
        if (answer := server.call("agent", "POST", "/calls", call))["state"] == "run":
            server.call("agent", "POST", f"/attempts/{answer['attempt_id']}/result", {"status": "succeeded"})
        elif tool == "pay":
            PlanDriver(server, "run", "agent").decide(answer["gate"], "approve" if number % 20 else "reject")


def keep_replanning(server, plan, moves):
    for number in iter(moves.get, None):
        plan.replan(
            {"op": "replace", "step": pay("p", number, after=["a"])}, {"op": "insert", "step": step(f"s{number}")}
        )
        plan.run(f"s{number}")
        plan.decide(plan.gate("p"))


def addresses(plan_id, gate_id):
    known = defaultdict(lambda: 1, plan_id=plan_id, gate_id=gate_id)
    routes = [route for route, body in OF_ONE_PLAN.items() if body is None]
    for tab in ("calls", "steps", "graph", "timeline", "effects", "goal"):
        routes += [f"plans/<plan_id>/?tab={tab}", f"plans/<plan_id>/live/?tab={tab}"]
    return ["/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda part: str(known[part[1]]), route) for route in routes]


def test_no_page_fails_and_no_update_is_lost(server, new_page):
    server.apply_policy(rules=[EXPIRING], limits={"max_versions": 10_000})
    plan, statuses = server.submit([step("a"), pay("p", after=["a"])], open=True), Counter()
    calls, replans, numbers = SimpleQueue(), SimpleQueue(), itertools.count(1)
    plan.run("a")
    server.call("agent", "POST", "/calls", {"plan_id": "run", "call_id": "first", "tool": "pay", "args": {"amount": 1}})
    gate_id, errors = plan.gate("p")["id"], []
    pages = [new_page(server, name) for name in ("reviewer", "viewer", "finance-1", "finance-2")]
    for page, path in zip(pages, ("/plans/run/", f"/gates/{gate_id}/", f"/plans/{plan.id}/", "/"), strict=True):
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(server.url + path)
    lists = [f"/{route}?{query}" for route, queries in ACROSS_PLANS.items() for query in queries if "<" not in route]
    token = {"Authorization": f"Bearer {server.tokens['admin']}"}
    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(keep_calling, server, calls), pool.submit(keep_replanning, server, plan, replans)]
        try:
            newest = PlanDriver(server, "run", "agent").gates()[-1]["id"]
            for path in (*addresses("run", newest), *addresses(plan.id, gate_id), *lists):
                # Each request sets off its own changes, or the plans would grow with the time that pages take.
                calls.put(number := next(numbers))
                if number % 3 == 0:
                    replans.put(number)
                statuses[path, pages[2].request.get(server.url + path, headers=token).status] += 1
        finally:
            calls.put(None)
            replans.put(None)
    assert [worker.exception() for worker in workers] == [None, None]
    assert [key for key in statuses if key[1] >= 500] == []
    assert statuses["/plans/run/?tab=calls", 200] == 1
    assert errors == []
