"""How redrawing a draft and making a report grow with the plan. Run `python -m benchmarks.amendments`."""

from functools import partial
from statistics import median

import psutil

from benchmarks.report import milliseconds, report
from benchmarks.servers import load, serving, signed_in
from tests.support.api import PlanDriver, step
from tests.support.pages import QUORUM

STEPS, CALLS, ROUNDS, WIDTH = 300, 3000, 5, 10


def measure(server, name, rounds, **about):
    """The median time, and the mean processor time of the server and its children, which other load alters less."""

    def used():
        process = psutil.Process(server.process.pid)
        return sum(sum(each.cpu_times()[:4]) for each in [process, *process.children(recursive=True)])

    before, took = used(), median(map(milliseconds, rounds))
    report(name, took, "ms", processor_ms=round((used() - before) * 1000 / len(rounds)), **about)


def redraw(server, size):
    """One change to a draft and the page that it leads to. Each round drops another step, so the layout is new."""
    steps = [
        step(
            f"s{n}",
            ("read", "write", "pay")[n % 3],
            [{"step": f"s{n - WIDTH}", "kind": "control"}] * (n >= WIDTH),
            args={"amount": n},
        )
        for n in range(size)
    ]
    plan, client = server.submit(steps, "careful"), signed_in(server, "reviewer")
    load(client, f"/plans/{plan.id}/amend/")

    def drop(id):
        form = {"version": 1, "drop": id, "csrfmiddlewaretoken": client.cookies["plangate_csrf"]}
        page = client.post(f"/plans/{plan.id}/amend/draft/", data=form, follow_redirects=True).raise_for_status()
        assert "Amend and approve" in page.text
        assert "being laid out" not in page.text

    measure(server, f"redrawing a draft of {size} steps", [partial(drop, f"s{WIDTH + n}") for n in range(ROUNDS)])


def reports(server, size):
    """Of a run in which a person approves every tenth call. The period holds the smaller run too."""
    run = PlanDriver(server, f"run-{size}", "agent")
    for number in range(size):
        tool, amount = ("pay", number / 100) if number % 10 == 0 else ("write", number)
        call = {"plan_id": run.id, "call_id": str(number), "tool": tool, "args": {"amount": amount}}
        if gate := (answer := server.call("agent", "POST", "/calls", call)).get("gate"):
            run.decide(gate)
            answer = server.call("agent", "POST", "/calls", call)
        run.finish(answer)
    client = signed_in(server, "viewer")
    for name, address in (("a plan's", f"/plans/{run.id}/report/"), ("a period's", "/insights/report.html")):
        megabytes = round(len(load(client, address).content) / 2**20, 2)
        measure(server, f"{name} report of {size:,} calls", [partial(load, client, address)] * 3, megabytes=megabytes)


if __name__ == "__main__":
    with serving() as server:
        server.apply_policy(rules=QUORUM)
        for size in (STEPS // 10, STEPS):
            redraw(server, size)
        for size in (CALLS // 10, CALLS):
            reports(server, size)
