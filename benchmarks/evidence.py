"""What messages and sources cost. Run `python -m benchmarks.evidence [CHECKOUT OF 0.2.0]`."""

import sys
from itertools import count
from pathlib import Path
from statistics import median

import httpx

from benchmarks.report import milliseconds, report
from benchmarks.servers import load, serving, serving_program, signed_in
from tests.support.evidence import TOOLS, Talk, user
from tests.support.server import PLANGATE

CALLS, MEGABYTES, ROUNDS = 3000, 20, 300
_ids = count()


def call_ms(client, has_messages):
    """Asking and reporting, with a new message from each side."""
    body = {"plan_id": "run", "call_id": str(next(_ids)), "tool": "write", "args": {"order_id": next(_ids)}}
    said = [user("Could you look at my other order as well?"), user("I will do that now.", "assistant")]

    def call():
        answer = client.post("/calls", json=body | ({"messages": said} if has_messages else {})).json()
        client.post(f"/attempts/{answer['attempt_id']}/result", json={"status": "succeeded"}).raise_for_status()

    return milliseconds(call)


def beside(program):
    def client(server, token):
        return httpx.Client(
            base_url=f"{server.url}/api/v1", headers={"Authorization": f"Bearer {token}"}, trust_env=False
        )

    with serving_program(PLANGATE) as now, serving_program(program) as other:
        with_them, without = client(*now), client(*other)
        times = [(call_ms(with_them, True), call_ms(without, False)) for _ in range(ROUNDS)]
    new, old = (median(each) for each in zip(*times, strict=True))
    report("a call with two messages", new, "ms")
    report(f"that / a call with none, by {program}", new / old, "times", target=1.15)


def gate_after(server, calls):
    talk, rows = Talk(server), MEGABYTES * 2**20 // CALLS // 50
    for number in range(calls):
        found = [{"name": f"Item {number}-{row}", "price": 1000 + row, "sku": f"S{row}"} for row in range(rows)]
        talk.make("fetch", {"page": number}, found, messages=[user(f"And page {number}?")])
    talk.make("get_order", {"order_id": "W1042"}, {"items": [{"name": "Espresso machine", "price": 285}]})
    gates = []
    ask = {"order_id": "W1042", "amount": 285, "iban": "XX00 1234"}
    report(f"asking after {calls} calls", milliseconds(lambda: gates.append(talk.ask("refund", ask)["gate"])), "ms")
    return f"/gates/{gates[0]['id']}/"


def long_beside_short():
    with serving() as server:
        server.apply_policy(tools=TOOLS)
        addresses, client = [gate_after(server, CALLS), gate_after(server, 5)], signed_in(server, "reviewer")
        load(client, addresses[1])
        report("the first opening of the long run's gate", milliseconds(load, client, addresses[0]), "ms")
        times = [[milliseconds(load, client, address) for address in addresses] for _ in range(15)]
    long, short = (median(each) for each in zip(*times, strict=True))
    report("a gate in a short run", short, "ms")
    report(f"a gate after {CALLS} calls / one in a short run", long / short, "times", target=2)


if __name__ == "__main__":
    beside(Path(sys.argv[1], ".venv/bin/plangate") if sys.argv[1:] else PLANGATE)
    long_beside_short()
