"""A real server: its start, its idle memory and its refusals. Run `python -m benchmarks.serve`."""

import json
import tempfile
from statistics import median

from benchmarks.report import milliseconds, report
from benchmarks.servers import megabytes, serving
from plans.core.base.parsing import MAX_BYTES
from tests.support.api import step
from tests.support.server import Server


def restart_ms(server):
    server.kill()
    return milliseconds(server.start)


def first_start_ms():
    with tempfile.TemporaryDirectory() as home:
        server = Server(home)
        try:
            return milliseconds(server.start)
        finally:
            server.kill()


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


def measure(server):
    first, later = map(median, zip(*((first_start_ms(), restart_ms(server)) for _ in range(5)), strict=True))
    report("the first start, which makes the database", first, "ms")
    report("a later start", later, "ms")
    report("idle memory", megabytes(server), "MiB", target=150)
    for name, (body, syntax) in refusals().items():
        headers, status = {"Content-Type": f"application/{syntax}"}, 413 if len(body) > MAX_BYTES else 422
        report(
            f"refuse {name}",
            milliseconds(server.call, "agent", "POST", "/plans", body, status, headers),
            "ms",
            target=2000,
        )


if __name__ == "__main__":
    with serving() as server:
        measure(server)
