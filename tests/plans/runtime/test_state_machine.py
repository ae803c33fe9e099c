import os

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from plans.runtime import claim
from plans.runtime.history import PlanHistory
from tests.plans.runtime.machine import Machine

pytestmark = pytest.mark.long

RUNS = int(os.environ.get("MACHINE_RUNS", "12"))


def run(runs):
    # Shrinking would take minutes, and the moves that it prints are short enough to read.
    options = settings(
        max_examples=runs,
        stateful_step_count=60,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(Machine, settings=options)


def test_the_promises_hold_after_every_move(db):
    run(RUNS)


@pytest.mark.once
def test_it_finds_a_claim_that_trusts_an_old_approval(db, monkeypatch):
    monkeypatch.setattr(claim, "examine", lambda change, step: None)
    with pytest.raises(AssertionError, match=r"no approver|quorum|passed over|passed unseen|nobody asked"):
        run(400)


@pytest.mark.once
def test_it_finds_a_repeat_that_nobody_is_told_of(db, monkeypatch):
    monkeypatch.setattr(PlanHistory, "flags", lambda history: [])
    monkeypatch.setattr(PlanHistory, "needed_before", lambda history: [])
    with pytest.raises(AssertionError, match=r"nobody asked|was not told"):
        run(400)
