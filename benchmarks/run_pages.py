"""How long the pages of a run of 3,000 calls take. Run it with `python -m benchmarks.run_pages`."""

import statistics

from benchmarks.report import milliseconds, report
from benchmarks.servers import load, serving, signed_in
from tests.support.api import PlanDriver

CALLS, ROUNDS = 3000, 9


def measure(server):
    def ask(number, tool):
        call = {"plan_id": "run", "call_id": str(number), "tool": tool, "args": {"amount": number}}
        return server.call("agent", "POST", "/calls", call)

    run = PlanDriver(server, "run", "agent")
    for number in range(1, CALLS):
        run.finish(ask(number, "read"))
    gate = ask(CALLS, "pay")["gate"]
    pages = {
        "run": "/plans/run/",
        "gate": f"/gates/{gate['id']}/",
        "plans": "/plans/",
        "history": "/plans/run/history/",
    }
    client = signed_in(server, "reviewer")
    for page, address in pages.items():
        report(page, statistics.median(milliseconds(load, client, address) for _ in range(ROUNDS)), "ms", target=200)


if __name__ == "__main__":
    with serving() as server:
        measure(server)
