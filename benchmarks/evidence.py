"""What sources cost. Run `python -m benchmarks.evidence`."""

from statistics import median

from benchmarks.report import milliseconds, report
from benchmarks.servers import load, serving, signed_in
from tests.support.evidence import TOOLS, Talk, user

CALLS, MEGABYTES = 3000, 20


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
    long_beside_short()
