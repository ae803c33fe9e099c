"""A real server: its start, its idle memory, approval to call, and refusals. Run `python -m benchmarks.serve`."""

import json
import tempfile
import time
from statistics import median

import psutil

from benchmarks.report import milliseconds, report
from plans.core.reading import MAX_BYTES
from tests.support.api import pay, step
from tests.support.outside import Outside
from tests.support.server import Server
from tests.support.services import until


def restart_ms(server):
    server.kill()
    return milliseconds(server.start)


def megabytes(server):
    process = psutil.Process(server.process.pid)
    return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 2**20


def approval_to_call_ms(server, outside):
    """From just before the decision is sent to the moment that the tool's service has read the call."""
    plan = server.submit([pay("p")])
    gate, calls = plan.gate("p"), len(outside.calls)
    start = time.monotonic()
    plan.decide(gate)
    until(lambda: len(outside.calls) > calls and plan.state == "succeeded")
    return (outside.calls[-1].at - start) * 1000


def refusals():
    yaml_steps = b"goal: g\nsteps:\n" + b"- {id: a}\n" * (MAX_BYTES // 11)
    return {
        "a body past 10 MB": (b" " * (MAX_BYTES + 1), "json"),
        "nesting a million deep": (b"[" * 10**6, "json"),
        "300,000 steps": (json.dumps({"goal": "g", "steps": [{"id": n} for n in range(300_000)]}).encode(), "json"),
        "10 MB of YAML steps": (yaml_steps, "yaml"),
        "a chain 5,000 deep": (
            json.dumps({"goal": "g", "steps": [step(n, after=[n - 1][:n]) for n in range(5000)]}).encode(),
            "json",
        ),
    }


def measure(server, outside):
    report("warm start", median(restart_ms(server) for _ in range(5)), "ms", target=3000)
    server.apply_policy(tools={"pay": outside.tool("/pay", "high")})
    report("approval to call", median(approval_to_call_ms(server, outside) for _ in range(50)), "ms", target=50)
    report("idle memory, after those plans", megabytes(server), "MiB", target=150)
    for name, (body, syntax) in refusals().items():
        headers, status = {"Content-Type": f"application/{syntax}"}, 413 if len(body) > MAX_BYTES else 422
        report(
            f"refuse {name}",
            milliseconds(server.call, "agent", "POST", "/plans", body, status, headers),
            "ms",
            target=2000,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Outside() as outside:
        server = Server(home)
        try:
            measure(server.populate(), outside)
        finally:
            server.kill()
