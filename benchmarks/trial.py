"""Trying a policy on many calls, from the command line and in the browser, and how long a decision takes meanwhile.

uv run python -m benchmarks.trial --calls 100000
"""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import click
import django

from benchmarks.report import milliseconds, report
from benchmarks.servers import serving, signed_in
from tests.support.api import AMOUNT, pay, policy_text, step

TOOLS = {"refund": {"risk": "write", "args_schema": AMOUNT, "summary": "Refund {amount} to {customer}"}}
SHAPE = ["read", "read", "refund", "write", "refund"]


def terms(large, daily):
    rules = [
        {"id": "large", "tool": "refund", "when": f"args.amount > {large}", "require": {"group": "finance"}},
        {"id": "most", "tool": "refund", "when": "args.amount > 5000", "deny": "Too much"},
        {"id": "daily", "tool": "refund", "sum": "args.amount", "per": "args.customer", "window": "24h"}
        | {"when": f"total > {daily}", "require": {"group": "finance", "quorum": 2}},
    ]
    return {"tools": TOOLS, "rules": rules, "edited_by": "one_admin"}


def copy_of(row, **changes):
    fields = {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}
    return type(row)(**fields | {"id": row._meta.pk.get_default()} | changes)


def fill(server, calls):
    """One plan really runs, and its rows are copied with other values, over 29 days."""
    steps = [step(f"s{n}", tool, args={"amount": n, "customer": "c"}) for n, tool in enumerate(SHAPE)]
    driver = server.submit(steps)
    for each in steps:
        driver.run(each["id"])
    os.environ.update(DJANGO_SETTINGS_MODULE="plangate.settings", PLANGATE_HOME=str(server.home))
    django.setup()
    from audit.models import Indexed
    from ledger.db.transactions import writing
    from plans.core.evaluation.binding import call_hash
    from plans.models import Attempt, Plan, Step, Version

    sample, size = Plan.objects.get(plan_id=driver.id), calls // len(SHAPE)
    version, attempts = sample.active, list(sample.attempts.select_related("step"))
    for start in range(0, size, 500):
        numbers, rows = range(start, min(start + 500, size)), []
        with writing():
            plans = Plan.objects.bulk_create(copy_of(sample, plan_id=f"copy-{n}", active_id=None) for n in numbers)
            Indexed.objects.bulk_create(Indexed(plan=plan, moved_at=plan.moved_at) for plan in plans)
            Version.objects.bulk_create(copy_of(version, plan_id=plan.pk) for plan in plans)
            for n, plan in zip(numbers, plans, strict=True):
                for k, attempt in enumerate(attempts):
                    args = {"amount": (n * 37 + k * 101) % 600, "customer": f"c{n % 300}", "note": "Damaged in transit"}
                    preview = attempt.preview | {"plan_id": plan.plan_id, "args": args}
                    own = {"plan_id": plan.pk, "preview": preview, "call": call_hash(preview)}
                    at = sample.created_at - timedelta(29 * (1 - n / size))
                    rows.append((copy_of(attempt.step, artifact_id=None, **own), attempt, own | {"started_at": at}))
            Step.objects.bulk_create(row for row, _, _ in rows)
            Attempt.objects.bulk_create(copy_of(attempt, step_id=row.pk, **own) for row, attempt, own in rows)


def decisions(server, goes_on, amounts=count(1)):  # noqa: B008
    """The median and the longest, in ms."""
    times = []
    while goes_on(len(times)):
        plan = server.submit([pay("p", next(amounts))])
        times.append(milliseconds(plan.decide, plan.gate("p")))
        time.sleep(0.3)
    return statistics.median(times), max(times)


@click.command()
@click.option("--calls", default=100_000, show_default=True, type=click.IntRange(1000))
def main(calls):
    with serving() as server, ThreadPoolExecutor() as pool:
        server.apply_policy(**terms(400, 1500))
        fill(server, calls)
        (file := server.home / "new.json").write_text(text := policy_text(**terms(500, 1200)))
        server.add_user("editor", "admin")
        admin = signed_in(server, "editor")
        form = {"text": text, "version": 2, "csrfmiddlewaretoken": admin.cookies["plangate_csrf"]}

        def in_browser():
            page = admin.post("/policy/edit/", data=form).raise_for_status().text
            assert "Would newly run with no person" in page

        middle, longest = decisions(server, lambda done: done < 10)
        report("a decision, with no trial", middle, "ms", longest=round(longest))
        for name, trial in {"command": lambda: server.cli("policy", "try", file, "--json"), "page": in_browser}.items():
            taken = pool.submit(milliseconds, trial)
            middle, longest = decisions(server, lambda done, taken=taken: not (done and taken.done()))
            report(f"a trial, by its {name}", taken.result() / 1000, "s", calls=calls, target=30)
            report(f"a decision, beside that {name}", middle, "ms", longest=round(longest))


if __name__ == "__main__":
    main()
