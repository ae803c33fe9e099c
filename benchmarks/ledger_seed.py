"""A large ledger, quickly: a few plans really run, and their events are signed again into many streams."""

from datetime import timedelta
from itertools import count, cycle

from django.utils import timezone

from audit.index import index_plan
from audit.story import entries
from ledger.append import Entry, append
from ledger.db.transactions import writing
from ledger.models import SYSTEM, Event
from plans.models import Plan, Version
from tests.support.api import pay, step

RULES = [{"id": "large", "tool": "pay", "when": "args.amount > 100", "require": {"group": "finance"}}]
DAYS = 365
ORDER = "#W000000"


def run_samples(api):
    """Plans that are approved, edited, rejected, replanned and cancelled. Returns them."""
    api.apply_policy(rules=RULES)
    return [Plan.objects.get(plan_id=story(api).id) for story in (_approved, _edited, _approved, _replanned, _rejected)]


def run_wide_plan(api, steps):
    plan = api.submit([step(f"s{n}", after=[f"s{n - 10}"] if n >= 10 else []) for n in range(steps)])
    while claim := plan.claim():
        plan.finish(claim)
    return plan


def fill(samples, events):
    """Copy the samples until the ledger has this many events, spread over a year, with a refusal to ten plans."""
    recorded = [(plan, list(entries(plan.plan_id)), list(plan.versions.all())) for plan in samples]
    total = first = Event.objects.count()
    copies = zip(count(Plan.objects.count()), cycle(recorded))
    while total < events:
        with writing():
            for _, (number, sample) in zip(range(100), copies, strict=False):
                at = timezone.now() - timedelta(DAYS * (events - total) / (events - first))
                total += _copy(*sample, number, at)
                if number % 10 == 0:
                    append(SYSTEM, [Entry("document.refused", "agent", {"codes": ["cycle"]})], at)
                    total += 1
                if total >= events:
                    break


def lengthen(stream, events):
    for done in range(0, events, 1000):
        with writing():
            append(
                stream,
                [Entry("user.signed_in", "viewer", {"method": "link"})] * min(1000, events - done),
                timezone.now(),
            )


def _copy(sample, events, versions, number, at):
    order, shift = f"#W{number:06}", at - sample.created_at
    times = {name: getattr(sample, name) + shift for name in ("created_at", "started_at", "moved_at", "ended_at")}
    same = {name: getattr(sample, name) for name in ("owner_id", "state", "version", "policy_version", "spent")}
    plan = Plan.objects.create(plan_id=f"copy-{number}", goal=sample.goal.replace(ORDER, order), **same, **times)
    for version in versions:
        version.pk, version.plan = Version._meta.pk.get_default(), plan
    Version.objects.bulk_create(versions)
    fields = ("type", "actor", "data", "version", "step", "attempt")
    append(plan.plan_id, [Entry(*(event[name] for name in fields)) for event in events], at)
    index_plan(plan)
    return len(events)


def _start(api, who="agent"):
    checkpoint = {"rules": [{"check": "output.total > 0"}]}
    steps = [
        step("look", args={"order": ORDER}, checkpoint=checkpoint, estimate=1, budget={"max_cost": 1}),
        pay("refund", "${steps.look.total}", estimate=2, budget={"max_cost": 5}),
        step("tell", "write", ["refund"], args={"text": "Your refund is on its way."}, estimate=1),
    ]
    plan = api.submit(steps, who, goal=f"Refund order {ORDER} and tell the customer")
    if who == "careful":
        plan.decide(plan.gate(kind="review"))
    plan.run("look", {"total": 420, "customer": "c-1042", "status": "delivered"})
    return plan


def _finish(plan, gate):
    plan.decide(gate, who="finance-1")
    plan.run("refund", receipt={"id": "re_1"})
    plan.run("tell")
    return plan


def _approved(api):
    plan = _start(api)
    return _finish(plan, plan.gate("refund"))


def _edited(api):
    plan = _start(api, "careful")
    return _finish(plan, plan.edit(plan.gate("refund"), {"amount": 400}, "finance-2"))


def _replanned(api):
    plan = _start(api)
    plan.post("/triggers", {"reason": "stale_input", "evidence": "The order changed.", "steps": ["look"]}, 201)
    plan.replan({"op": "cancel", "id": "nothing"}, status=422)
    plan.replan()
    plan.run("look", {"total": 380})
    return _finish(plan, plan.gate("refund"))


def _rejected(api):
    plan = _start(api)
    plan.decide(plan.gate("refund"), "reject", "finance-2", comment="It was refunded by hand.")
    plan.post("/cancel")
    return plan
