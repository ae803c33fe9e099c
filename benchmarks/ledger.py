"""The ledger at size: appending, the three pages, export and verify. Prints a line of JSON for each figure.

    uv run python -m benchmarks.ledger --events 1000000

It uses SQLite, in a throwaway data folder.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import click
import django
import psutil
import pytest

from benchmarks.report import milliseconds, report

PLANGATE = Path(sys.executable).with_name("plangate")
SMALL = 1000


def append_ms(*databases):
    """One event and its commit in each database, taking turns so that the machine's mood favours none."""
    from django.db import connection

    from ledger.append import record

    os.sync()
    samples = {database: [] for database in databases}
    for database in databases * 10:
        connection.close()
        connection.settings_dict["NAME"] = database
        samples[database] += [milliseconds(record, "user.signed_in", "viewer", method="link") for _ in range(50)]
    return [median(taken) for taken in samples.values()]


def bare_checks_per_second():
    from ledger.keys import signer
    from ledger.models import Event

    key = signer().private_key
    public, texts = key.public_key(), [text.encode() for text in Event.objects.values_list("text", flat=True)[:10_000]]
    signed = [(key.sign(text), text) for text in texts]
    return 1000 * len(signed) / milliseconds(lambda: [public.verify(*pair) for pair in signed])


def peak_megabytes(*words, output=os.devnull):
    """Of a `plangate` command, sampled while it runs."""
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    with Path(output).open("wb") as file:
        process, peak = psutil.Popen([PLANGATE, *words], stdout=file, stderr=subprocess.DEVNULL, env=env), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    assert process.returncode == 0, words
    return peak / 1e6


def measure_pages(api, plan_id, wide_id):
    client = api.signed_in("viewer")

    def get(path):
        assert client.get(path).status_code == 200, path

    for path in (
        f"/plans/{plan_id}/history/",
        f"/plans/{plan_id}/history/?at=30",
        f"/plans/{wide_id}/history/",
        f"/plans/{wide_id}/history/?at=500",
        "/audit/",
        "/audit/?person=finance-2&tool=pay&outcome=rejected",
        "/audit/?reason=stale_input&agent=agent",
        "/audit/?person=nobody",
        "/audit/?q=W000077",
        "/insights/",
        "/insights/?agent=careful",
        "/insights/success/",
    ):
        first, *rest = (milliseconds(get, path) for _ in range(6))
        report(path, median(rest), "ms", first=round(first))


def measure_verify():
    from ledger.models import Event
    from ledger.verify_database import verify_database

    events, before = Event.objects.count(), bare_checks_per_second()
    rate = 1000 * events / milliseconds(verify_database)
    bare = (before + bare_checks_per_second()) / 2
    report("verify", rate, "events/s", events=events)
    report("verify, against bare signature checks", rate / bare, "times")


def measure_memory(stream):
    from django.conf import settings

    from ledger.keys import signer
    from ledger.models import Event, Stream

    file, length = settings.PLANGATE_HOME / "export.jsonl", Stream.objects.get(name=stream).seq
    key = signer().public.text
    report("memory of an export", peak_megabytes("export", stream, output=file), "MB", events=length)
    report("memory of verifying it", peak_megabytes("verify", file, "--key", key), "MB", events=length)
    report("memory of verifying the database", peak_megabytes("verify"), "MB", events=Event.objects.count())


@click.command()
@click.option("--events", default=1_000_000, show_default=True, type=click.IntRange(5 * SMALL))
def main(events):
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connection

    from benchmarks import ledger_seed
    from ledger.models import SYSTEM, Event
    from ledger.seals import seal
    from plans.models import Plan
    from tests.support.local import Local

    settings.ALLOWED_HOSTS.append("testserver")
    call_command("migrate", verbosity=0)
    api = Local(pytest.MonkeyPatch())
    samples = ledger_seed.run_samples(api)
    ledger_seed.lengthen(SYSTEM, SMALL - Event.objects.count())
    small, large = settings.PLANGATE_HOME / "small.sqlite3", connection.settings_dict["NAME"]
    connection.cursor().execute("VACUUM INTO %s", [str(small)])
    measure_memory(SYSTEM)

    wide = ledger_seed.run_wide_plan(api, 100)
    ledger_seed.lengthen(SYSTEM, events // 10)
    ledger_seed.fill(samples, events)
    seal()
    report("stored", Event.objects.count(), "events", plans=Plan.objects.count())

    small_ms, large_ms = append_ms(small, large)
    report("append", large_ms, "ms")
    report(f"append, against a ledger of {SMALL}", large_ms / small_ms, "times")
    measure_pages(api, samples[3].plan_id, wide.id)
    measure_verify()
    measure_memory(SYSTEM)


if __name__ == "__main__":
    main()
