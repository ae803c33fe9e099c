"""What a guarded call that needs no person costs. Run `python -m benchmarks.guard [CHECKOUT]`.

CHECKOUT is one of 0.1.0, after `uv sync --locked --no-dev`. Each side has its own server and its own agent's process.
The sides take turns, call by call, so that both meet the same noise.
"""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from benchmarks.report import report
from benchmarks.servers import serving_program
from tests.support.server import PLANGATE, ROOT

EARLY, LATE, AROUND = 30, 3000, 25  # one call alone is mostly noise, so its neighbours count too
IMPORT = "import time; start = time.perf_counter(); import plangate_client; print(time.perf_counter() - start)"
AGENT = """
import sys, time
from plangate_client import Run, guard

write = guard(tool="write")(lambda number: number)
with Run("Warm up"):
    for number in range(20):
        write(number)
with Run("Measure the guard"):
    for number, _ in enumerate(sys.stdin):
        start = time.perf_counter()
        write(number)
        print(time.perf_counter() - start, flush=True)
"""


class Side:
    def __init__(self, server, agent):
        self._server, self._agent = server, agent

    def call_ms(self):
        print(file=self._agent.stdin, flush=True)
        return 1000 * float(self._agent.stdout.readline())

    def bytes_stored(self):
        """The size of every value in every table. The file itself grows in leaps."""
        with closing(sqlite3.connect(self._server.home / "plangate.sqlite3")) as database:
            columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
            return sum(
                database.execute(f'SELECT total(length(CAST("{column}" AS BLOB))) FROM "{table}"').fetchone()[0]
                for table, column in database.execute(columns).fetchall()
            )


@contextmanager
def side(program=PLANGATE, checkout=ROOT):
    with serving_program(program) as (server, token):
        env = {**os.environ, "PLANGATE_URL": server.url, "PLANGATE_TOKEN": token}
        env["PYTHONPATH"] = str(checkout / "client/src")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", AGENT], env=env, cwd=server.home, **pipes) as agent:
            yield Side(server, agent)


def in_turns(sides, calls):
    return [median(times) for times in zip(*([each.call_ms() for each in sides] for _ in range(calls)), strict=True)]


def beside_the_release(checkout):
    with side() as now, side(checkout / ".venv/bin/plangate", checkout) as release:
        now_ms, release_ms = in_turns([now, release], 300)
    report("a call", now_ms, "ms")
    report("a call at 0.1.0", release_ms, "ms")
    report("a call / a call at 0.1.0", now_ms / release_ms, "times", target=0.33)


def late_beside_early():
    with side() as early, side() as late:
        in_turns([late], LATE - AROUND)
        in_turns([early], EARLY - AROUND)
        before = early.bytes_stored(), late.bytes_stored()
        times = in_turns([early, late], 2 * AROUND)
        sizes = [(each.bytes_stored() - was) / (2 * AROUND) for each, was in zip([early, late], before, strict=True)]
    for what, unit, (first, last) in (("time", "ms", times), ("storage", "bytes", sizes)):
        report(f"{what} of call {EARLY}", first, unit)
        report(f"{what} of call {LATE}", last, unit)
        report(f"{what} of call {LATE} / call {EARLY}", last / first, "times", target=1.3)


if __name__ == "__main__":
    seconds = median(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(7))
    report("import", 1000 * seconds, "ms", target=300)
    for checkout in sys.argv[1:]:
        beside_the_release(Path(checkout).resolve())
    late_beside_early()
