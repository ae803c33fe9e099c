"""What the guard costs: importing the client, and a call that needs no person. Run `python -m benchmarks.guard`."""

import statistics
import subprocess
import sys
import time

from benchmarks.report import report
from benchmarks.servers import serving
from plangate_client import Client, Run, guard

CALLS = 305
RUNS = 3
IMPORT = "import time; start = time.perf_counter(); import plangate_client; print(time.perf_counter() - start)"


@guard(tool="read")
def look_up(number):
    return number


def import_seconds():
    return float(subprocess.run([sys.executable, "-c", IMPORT], capture_output=True, check=True).stdout)


def call_seconds(client):
    seconds = []
    with Run("Measure the guard", client=client):
        for number in range(CALLS):
            start = time.perf_counter()
            look_up(number)
            seconds.append(time.perf_counter() - start)
    return seconds


def around(runs, nth):
    """The median of the nth call and its ten neighbours, as one call alone is mostly noise."""
    return statistics.median(seconds for run in runs for seconds in run[nth - 6 : nth + 5])


def main():
    report("import", 1000 * statistics.median(import_seconds() for _ in range(7)), "ms", target=300)
    with serving() as server, Client(server.url, server.tokens["agent"]) as client:
        runs = [call_seconds(client) for _ in range(RUNS)]
    report("median call", 1000 * statistics.median(seconds for run in runs for seconds in run), "ms", target=60)
    report("10th call", 1000 * around(runs, 10), "ms", target=60)
    report("300th call", 1000 * around(runs, 300), "ms", target=60)
    report("300th call / 10th call", around(runs, 300) / around(runs, 10), "times", target=2)


if __name__ == "__main__":
    main()
