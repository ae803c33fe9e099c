"""How the runtime's costs grow, in one process and with durable commits. Run `python -m benchmarks.runtime`."""

import copy
import gc
import itertools
import json
import os
import sys
import tracemalloc
from statistics import mean, median

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from django.core.management import call_command  # noqa: E402

from accounts.users import add_user  # noqa: E402
from benchmarks.report import milliseconds, report  # noqa: E402
from ledger.db.transactions import writing  # noqa: E402
from plans.core.plan.results import Result  # noqa: E402
from plans.models import Attempt  # noqa: E402
from plans.queries.claimable import wanted  # noqa: E402
from plans.runtime.actions.apply_policy import apply_policy  # noqa: E402
from plans.runtime.actions.claim_step import claim  # noqa: E402
from plans.runtime.actions.replan import propose  # noqa: E402
from plans.runtime.actions.report_result import finish  # noqa: E402
from plans.runtime.actions.submit_plan import submit, validate  # noqa: E402
from tests.support.api import pay, policy_text, step  # noqa: E402

DONE = Result(status="succeeded", output={"n": 1})
names = (f"agent-{n}" for n in itertools.count())


def chain(size):
    return [step(n, after=[n - 1][:n]) for n in range(size)]


def fan(size):
    middle = range(1, size - 1)
    return [step(0), *(step(n, after=[0]) for n in middle), step("end", after=middle)]


def layers(size):
    """Rows of ten, in which each step takes an argument from the row before and has a schema to meet."""
    return [pay(n, f"${{steps.{n - 10}.n}}" if n >= 10 else 5, estimate="2s") for n in range(size)]


def encoded(steps):
    return json.dumps({"goal": "A goal", "steps": steps}).encode()


def started(steps, agent=None):
    return submit(agent or add_user(None, next(names), "agent"), encoded(steps))[0]


def run_one(plan):
    finish(claim(plan.pk, plan.owner, wanted()).attempt, plan.owner, DONE)


def compare(name, unit, small, large, target):
    report(name, large[1], unit, size=large[0], at_smaller_size={small[0]: round(small[1], 2)})
    report(f"{name}: ratio", large[1] / small[1], "times", target=target)


def validation():
    def time(size):
        return size, median(milliseconds(validate, encoded(layers(size))) for _ in range(7))

    def memory(size):
        raw = encoded(layers(size))
        gc.collect()
        tracemalloc.start()
        assert validate(raw).valid
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size, peak / 2**20

    compare("validate", "ms", time(500), time(5000), 12)
    compare("validate, peak memory", "MiB", memory(500), memory(5000), 12)


def steps():
    """Means, so that the steps that open and close a fan count in full. The sizes take turns, as the machine drifts."""
    for shape in (chain, fan):
        small, large = [started(shape(100)) for _ in range(10)], started(shape(1000))
        pairs = [(milliseconds(run_one, plan), milliseconds(run_one, large)) for plan in small for _ in range(100)]
        costs = zip((100, 1000), map(mean, zip(*pairs, strict=True)), strict=True)
        compare(f"claim and result in a {shape.__name__}", "ms", *costs, 1.3)


def children():
    """A chain in a root, in its child and in a child three levels down, a step of each in turn."""

    def below(parent, steps):
        sub = copy.copy(parent.owner)
        sub.acts_for = claim(parent.pk, parent.owner, wanted()).attempt.pk
        return started(steps, sub)

    def at_depth(depth):
        agent = add_user(None, next(names), "agent")
        handing = [{"id": "part", "objective": "A part", "delegate": agent.name, "budget": {"timeout": "1h"}}]
        plan = started(handing if depth else chain(500), agent)
        for level in range(1, depth + 1):
            plan = below(plan, handing if level < depth else chain(500))
        return plan

    plans = [at_depth(depth) for depth in (0, 1, 3)]
    root, child, deep = map(mean, zip(*([milliseconds(run_one, p) for p in plans] for _ in range(499)), strict=True))
    report("claim and result in a root", root, "ms")
    report("in a child: ratio", child / root, "times", target=1.5)
    report("three levels down: ratio", deep / root, "times", target=1.5)


def patches():
    def time(size):
        plan = started([step(n, after=[n - 10][: n >= 10]) for n in range(size)])
        run_one(plan)
        bodies = (
            {"base_version": n, "why": "Why", "patch": {"op": "replace", "step": step(size - 1, args={"n": n})}}
            for n in range(1, 10)
        )
        return size, median(milliseconds(propose, plan, plan.owner, body) for body in bodies)

    compare("a one-step patch", "ms", time(100), time(1000), 12)


def windows():
    def time(earlier):
        """The earlier calls are copies of a real one. The first bind after them tallies them, once."""
        plan = started([step("w", "write", args={"amount": 1})])
        run_one(plan)
        fields = plan.attempts.values().get() | {"id": None}
        with writing():
            Attempt.objects.bulk_create((Attempt(**fields | {"number": n + 2}) for n in range(earlier)), 500)
        plans = [started([step("w", "write", args={"amount": 1})], plan.owner) for _ in range(40)]
        return earlier, median(milliseconds(claim, each.pk, each.owner, wanted()) for each in plans)

    rule = {"id": "sum", "tool": "write", "sum": "args.amount", "window": "24h", "when": "total > 1e9", "require": {}}
    apply_policy(policy_text(rules=[rule]).encode())
    compare("a claim under a window rule", "ms", time(1000), time(100_000), 2)


if __name__ == "__main__":
    call_command("migrate", verbosity=0)
    apply_policy(policy_text().encode())
    gc.freeze()  # as the server does
    for part in (validation, steps, children, patches, windows):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
