"""A worker that stalls, or is not told that its commit went through."""

import itertools
from contextlib import contextmanager

import pytest
from django.db import OperationalError
from django.utils import timezone

from ledger.db import outages
from plans.models import Step
from plans.runtime.outcomes import context
from plans.runtime.transaction import plan_transaction
from plans.worker import in_flight, tasks
from tests.support.api import step


@pytest.fixture
def plan(api, outside, monkeypatch):
    monkeypatch.setattr(outages, "RETRY_SECONDS", 0)
    api.apply_policy(tools={"send": outside.tool("/send", "write")})
    return api.submit([step("a", "send", args={"n": 1}), step("b", "send", ["a"], args={"n": 2})])


@pytest.fixture
def interfere(monkeypatch):
    """Runs a function just before or after the worker's nth commit."""

    def interfere(nth, before=lambda: None, after=lambda: None):
        numbers = itertools.count(1)

        @contextmanager
        def interfering(plan_pk, **options):
            is_it = next(numbers) == nth
            with plan_transaction(plan_pk, **options) as change:
                yield change
                if is_it:
                    before()
            if is_it:
                after()

        monkeypatch.setattr(tasks, "plan_transaction", interfering)

    return interfere


def lose_connection():
    raise OperationalError("server closed the connection unexpectedly")


def work_it_off(api):
    api.work()
    api.wait(1)
    api.work()


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("nth", [1, 2, 3])
def test_a_commit_that_raises_neither_repeats_a_call_nor_leaves_a_doubt(api, plan, outside, interfere, nth, when):
    interfere(nth, **{when: lose_connection})
    work_it_off(api)
    assert (plan.state, [call.args["n"] for call in outside.calls]) == ("succeeded", [1, 2])
    assert (len(plan.events("effect.recorded")), plan.events("gate.opened")) == (2, [])


def test_a_worker_that_stalls_past_its_lease_does_not_make_the_call(api, plan, outside, interfere):
    def stall():
        api.wait(in_flight.LEASE.total_seconds())
        plan.decide(plan.gate("a", "in_doubt"), "reject")
        plan.post("/cancel")

    interfere(1, after=stall)
    work_it_off(api)
    assert (outside.calls, plan.events("attempt.late")[0]["data"]["result"]["failure"]["code"]) == ([], "not_called")


@pytest.fixture
def meanwhile(api, monkeypatch):
    """Lets much more than a lease pass while the worker waits, and notes whether it was taken for dead."""
    lapsed = []

    def slowly(call):
        def slow(*args):
            for _ in range(5):
                api.wait(5)
                lapsed.extend(Step.objects.filter(looking_up=True, due_at__lte=timezone.now()))
                in_flight.renew_leases()
            return call(*args)

        return slow

    monkeypatch.setattr(tasks, "make_call", slowly(tasks.make_call))
    monkeypatch.setattr(context, "find", slowly(context.find))
    return lapsed


def test_a_slow_call_keeps_its_lease(api, plan, meanwhile):
    api.work()
    assert (plan.state, plan.events("attempt.fenced")) == ("succeeded", [])


def test_a_slow_lookup_keeps_its_lease(api, outside, meanwhile):
    looked_up = {"risk": "high", "context": {"order": {"tool": "order"}}}
    api.apply_policy(tools={"order": outside.tool("/order"), "refund": looked_up})
    plan = api.submit([step("r", "refund")])
    api.work()
    assert (meanwhile, plan.gate("r")["preview"]["context"]) == ([], {"order": {}})
