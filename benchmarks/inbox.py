"""How long the Inbox and Gate pages take with 1,000 open gates. Run it with `python -m benchmarks.inbox`."""

import json
import statistics
import tempfile
import time

import httpx
import psutil

from tests.support.api import PASSWORD, pay
from tests.support.server import Server

PLANS, GATES_EACH, ROUNDS = 100, 10, 20
RULES = [{"id": "large", "tool": "pay", "when": "args.amount > 500", "require": {"group": "finance", "quorum": 2}}]


def signed_in(server, name):
    client = httpx.Client(base_url=server.url, trust_env=False)
    client.get("/accounts/login/")
    form = {"username": name, "password": PASSWORD, "csrfmiddlewaretoken": client.cookies["plangate_csrf"]}
    assert client.post("/accounts/login/", data=form).is_redirect
    return client


def milliseconds(client, address):
    start = time.perf_counter()
    client.get(address).raise_for_status()
    return (time.perf_counter() - start) * 1000


def cpu_seconds(server):
    """Unlike the time on the clock, this grows little when the machine is busy with something else."""
    used = psutil.Process(server.process.pid).cpu_times()
    return used.user + used.system


def measure(server):
    server.apply_policy(rules=RULES)
    server.add_user("admin-2", "admin", ["finance"])
    for number in range(PLANS):
        plan = server.submit([pay(f"pay-{n}", number * GATES_EACH + n) for n in range(GATES_EACH)])
    pages = {"inbox": "/", "inbox search": "/?q=pay", "gate": f"/gates/{plan.gates()[0]['id']}/"}
    for name in ("finance-1", "admin-2"):
        client = signed_in(server, name)
        for page, address in pages.items():
            before = cpu_seconds(server)
            times = [milliseconds(client, address) for _ in range(ROUNDS)]
            cpu = (cpu_seconds(server) - before) * 1000 / ROUNDS
            figures = {"median_ms": round(statistics.median(times), 1), "server_cpu_ms": round(cpu, 1)}
            print(json.dumps({"page": page, "as": name, "open_gates": PLANS * GATES_EACH, **figures}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        server = Server(home)
        try:
            measure(server.populate())
        finally:
            server.kill()
