"""What an idle server uses with 10,000 plans stored. Run `python -m benchmarks.idle [SETUP ...]`.

Three plans are made through the API: one that has ended, one at a gate, and a quiet run. The rest are copies of their
rows, without their events, which no timer reads once a plan has been indexed and sealed.
"""

import subprocess
import sys
import time

import psutil

from benchmarks.report import report
from benchmarks.servers import megabytes, serving
from tests.support.api import pay, step

COPIES = {"ended": 6000, "gated": 2000, "quiet": 2000}
SETTLE_SECONDS, SECONDS = 10, 60  # the slowest timers run once in that time


def make_originals(server):
    server.submit([step("a")], plan_id="ended").run("a")
    server.submit([pay("p")], plan_id="gated").gate("p")
    server.submit([step("a")], plan_id="quiet", open=True).run("a")


def copy_plans():
    import django

    django.setup()
    from django.db import transaction

    from audit.index import catch_up
    from audit.models import Indexed
    from ledger.models import Stream
    from plans.models import Attempt, Gate, Plan, Step

    def copies(model, original, variants):
        fields = {name: value for name, value in original.values().get().items() if name != "id"}
        return model.objects.bulk_create([model(**fields | each) for each in variants], 200)

    catch_up()
    with transaction.atomic():
        for name, count in COPIES.items():
            plan, ids = Plan.objects.get(plan_id=name), [f"{name}-{n}" for n in range(1, count)]
            plans = copies(Plan, Plan.objects.filter(pk=plan.pk), ({"plan_id": id} for id in ids))
            copies(Stream, Stream.objects.filter(name=name), ({"name": id} for id in ids))
            copies(Indexed, Indexed.objects.filter(plan=plan), ({"plan_id": each.pk} for each in plans))
            steps = copies(Step, plan.steps.all(), ({"plan_id": each.pk} for each in plans))
            model, rows = (Gate, plan.gates) if name == "gated" else (Attempt, plan.attempts)
            copies(model, rows.all(), ({"plan_id": each.plan_id, "step_id": each.pk} for each in steps))


def measure(setup):
    with serving(setup) as server:
        make_originals(server)
        server.kill()
        env = {**server.env, "DJANGO_SETTINGS_MODULE": "plangate.settings"}
        subprocess.run([sys.executable, "-m", __spec__.name, "--copy"], env=env, check=True)
        server.start()
        time.sleep(SETTLE_SECONDS)
        process = psutil.Process(server.process.pid)
        before = sum(process.cpu_times()[:2])
        time.sleep(SECONDS)
        about = {"setup": setup, "plans": sum(COPIES.values())}
        report("idle processor", (sum(process.cpu_times()[:2]) - before) / SECONDS * 100, "%", target=0.5, **about)
        report("idle memory", megabytes(server), "MiB", target=137, **about)


if __name__ == "__main__":
    if sys.argv[1:] == ["--copy"]:
        copy_plans()
    else:
        for setup in sys.argv[1:] or ["embedded"]:
            measure(setup)
