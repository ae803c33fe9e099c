"""How long the Inbox and Gate pages take with 1,000 open gates, and then with one agent's 5,000 more.

Run it with `python -m benchmarks.inbox`.
"""

import statistics

from benchmarks.report import milliseconds, report
from benchmarks.servers import load, serving, signed_in
from tests.support.api import pay

PLANS, GATES_EACH, ROUNDS = 100, 10, 20
RULES = [{"id": "large", "tool": "pay", "when": "args.amount > 500", "require": {"group": "finance", "quorum": 2}}]


def measure(server):
    server.apply_policy(rules=RULES)
    server.add_user("admin-2", "admin", ["finance"])
    for number in range(PLANS):
        plan = server.submit([pay(f"pay-{n}", number * GATES_EACH + n) for n in range(GATES_EACH)])
    time_pages(server, plan, 1000)
    server.add_user("flood", "agent")
    for _ in range(20):
        server.submit([pay(f"pay-{n}", n) for n in range(250)], "flood")
    server.add_user("latecomer", "agent")
    (late,) = server.submit([pay("late")], "latecomer").gates()
    assert f'"/gates/{late["id"]}/"' in load(signed_in(server, "finance-1"), "/").text
    time_pages(server, plan, 6000)


def time_pages(server, plan, gates):
    pages = {"plans": "/plans/", "inbox": "/", "inbox search": "/?q=pay", "gate": f"/gates/{plan.gates()[0]['id']}/"}
    for name in ("finance-1", "admin-2"):
        client = signed_in(server, name)
        for page, address in pages.items():
            times = [milliseconds(load, client, address) for _ in range(ROUNDS)]
            report(page, statistics.median(times), "ms", person=name, gates=gates, target=100)


if __name__ == "__main__":
    with serving() as server:
        measure(server)
