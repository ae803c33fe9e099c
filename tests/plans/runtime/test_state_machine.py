import os

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from accounts import signals
from plans.core import review
from plans.core.graph import Graph
from plans.models import Trigger
from plans.runtime import claim, examine, verdicts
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


def _only_what_is_rewritten(*args, real=review.needs_review, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Graph, "downstream", lambda graph, roots: set(roots))
        return real(*args, **options)


@pytest.mark.parametrize(
    ("owner", "name", "instead", "complaint"),
    [
        (review, "needs_review", _only_what_is_rewritten, "a step that nobody saw"),
        (review, "reviews_call", lambda *_: False, "went round review"),
        (Trigger, "is_a_hold_on", lambda *_: False, "lifted a person's hold"),
        (
            examine,
            "_has_context",
            lambda change, preview, _: (
                change.policy.tool(preview["tool"]).context.keys() == preview.get("context", {}).keys()
            ),
            "stale context",
        ),
        (signals.changing, "send", lambda *_, **__: None, "quorum met|reads as good"),
        (verdicts, "suffices", lambda *_: True, "less authority"),
    ],
)
def test_it_finds_each_way_round_a_person(db, monkeypatch, owner, name, instead, complaint):
    monkeypatch.setattr(owner, name, instead)
    with pytest.raises(AssertionError, match=complaint):
        run(400)
