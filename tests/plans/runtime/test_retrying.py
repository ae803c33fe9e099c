"""Long work is done in slices that release the lock, and a worker's cached rows are never stale."""

from collections import Counter

import pytest
from django.db.models import Q
from django.utils import timezone

from plans.core.base import sandbox
from plans.models import Gate, Halt, Plan
from plans.runtime.base import retry, signals
from plans.runtime.base.change import LEAST_SLICE
from plans.runtime.scheduling.claim import claim_next
from plans.runtime.transaction import RowCache, plan_transaction
from tests.support.api import pay, step

pytestmark = pytest.mark.slow


@pytest.fixture
def slices(api, monkeypatch):
    """How many gates each change opened or changed. A slice is as short as it can be."""
    monkeypatch.setattr(retry, "SLICE_SECONDS", 0)
    sizes = []

    def note(change, **_):
        sizes.append(sum(entry.type in ("gate.opened", "gate.changed") for entry in change.entries))

    signals.changed.connect(note)
    yield sizes
    signals.changed.disconnect(note)


def test_a_large_plan_is_bound_in_slices_and_whole_when_its_agent_hears(api, slices):
    plan = api.submit([pay(f"p{n}", n) for n in range(70)])
    assert (sum(slices), max(slices)) == (70, LEAST_SLICE)
    assert set(plan.states().values()) == {"waiting_approval"}


def test_a_new_policy_reaches_many_gates_in_slices_and_no_decision_slips_under_it(api, slices):
    plan = api.submit([pay(f"p{n}", n) for n in range(70)])
    last = plan.gate("p69")
    slices.clear()
    api.apply_policy(rules=[{"id": "finance", "tool": "pay", "require": {"group": "finance"}}])
    plan.decide(last, status=403)
    plan.decide(last, who="finance-1")
    assert sum(slices) <= LEAST_SLICE + 1
    api.wait(0)
    assert (sum(slices), max(slices)) <= (70, LEAST_SLICE + 1)
    assert {gate["requires"][0]["group"] for gate in plan.gates()} == {"finance"}


def test_a_wide_fan_that_a_person_releases_is_finished_by_the_sweep(api, slices):
    plan = api.submit([step("a", checkpoint="fine"), *(pay(f"p{n}", n, ["a"]) for n in range(50))])
    plan.run("a")
    plan.decide(plan.gate("a", "checkpoint"))
    assert (len(plan.gates()), plan.state) == (LEAST_SLICE, "running")
    api.wait(0)
    assert len(plan.gates()) == 50


def test_fewer_steps_of_a_large_plan_make_a_slice_when_each_raises_a_trigger(api, slices):
    api.apply_policy(limits={"max_open_gates": 970})
    raised = []

    def note(change, **_):
        raised.append(sum(entry.type == "trigger.raised" for entry in change.entries))

    signals.changed.connect(note)
    plan = api.submit([pay(f"p{n}", n) for n in range(1000)])
    signals.changed.disconnect(note)
    assert (sum(raised), max(raised)) == (30, 2)
    assert Counter(plan.states().values()) == {"waiting_approval": 970, "failed": 30}


def test_a_slow_rule_is_waited_for_with_no_change_open(api, monkeypatch):
    monkeypatch.setattr(retry, "SANDBOX_WAIT_SECONDS", 0)
    waits = []

    def wait(run, seconds=None, real=sandbox._Run.wait):
        if seconds is None:
            waits.append(Gate.objects.count())
        return seconds is None and real(run)

    plan = api.submit(
        [
            step("a"),
            pay("first", 1, ["a"]),
            pay("p", 2, ["a"], preconditions=[{"check": f"args.amount < {n}"} for n in (5, 6)]),
        ]
    )
    claim = plan.claim("a")
    monkeypatch.setattr(sandbox._Run, "wait", wait)
    plan.finish(claim)
    assert waits == [0, 0]  # the gate on `first` had been rolled back each time
    assert (len(plan.gates()), len(plan.events("attempt.succeeded"))) == (2, 1)


def test_an_agent_cannot_open_more_gates_than_the_policy_allows(api):
    api.apply_policy(limits={"max_open_gates": 2})
    plan = api.submit([pay(f"p{n}", n) for n in range(3)])
    assert (len(plan.gates()), plan.failure("p2")) == (2, "too_many_open_gates")
    assert (
        api.call("agent", "POST", "/plans", {"goal": "More", "steps": [pay("p")]}, 409)["code"] == "too_many_open_gates"
    )
    api.submit([pay("p")], "careful")


def _claim_elsewhere(api, plan):
    plan.claim("p")


def _revoke(api, plan):
    plan.revoke(plan.gates("approved")[0])


def _deny(api, plan):
    api.apply_policy(rules=[{"id": "no", "tool": "pay", "deny": "Not today"}])


def _dismiss_approver(api, plan):
    api.call("admin", "PATCH", "/users/reviewer", {"active": False})


def _dismiss_agent(api, plan):
    api.call("admin", "PATCH", "/users/agent", {"active": False})


def _halt(api, plan):
    Halt.objects.create(by_admin=True, created_at=timezone.now())


def _pause(api, plan):
    plan.post("/pause")


@pytest.mark.parametrize(
    "meanwhile", [None, _claim_elsewhere, _revoke, _deny, _dismiss_approver, _dismiss_agent, _halt, _pause]
)
def test_kept_rows_serve_only_while_nothing_has_moved(api, meanwhile):
    plan, kept = api.submit([pay("p")]), RowCache()
    plan.decide(plan.gate("p"))
    pk = Plan.objects.get().pk
    with plan_transaction(pk, kept=kept) as first:
        assert first.stored.first_ready(Q())
    if meanwhile:
        meanwhile(api, plan)
    with plan_transaction(pk, kept=kept) as second:
        claim = claim_next(second, Q(), None)
    assert (claim is None) == bool(meanwhile)
    assert meanwhile or second.stored is first.stored


def test_rows_are_not_kept_from_a_change_that_failed(api):
    api.submit([step("a")])
    pk, kept = Plan.objects.get().pk, RowCache()

    def claim(*, fails):
        with plan_transaction(pk, kept=kept) as change:
            found = claim_next(change, Q(), None)
            assert not fails
        return found

    with pytest.raises(AssertionError):
        claim(fails=True)
    assert claim(fails=False).attempt.number == 1


def test_small_reports_cannot_store_a_large_call_without_end(api):
    plan = api.submit([step("large", args={"text": "x" * 3_000_000}), step("small")])
    for _ in range(7):
        for id in plan.states():
            if claim := plan.claim(id):
                plan.fail(claim, "waiting", retry_after=0)
        api.wait(1)
    assert [(step["attempts"], plan.failure(step["id"])) for step in plan.get()["steps"]] == [
        (6, "too_many_attempts"),
        (7, None),
    ]
