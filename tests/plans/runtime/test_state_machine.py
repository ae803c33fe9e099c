from types import SimpleNamespace

import pytest

from accounts import signals
from accounts.models import Passkey
from plans.core.evaluation import quorum, review
from plans.core.plan.graph import Graph
from plans.models import Plan, Trigger
from plans.queries.evaluation_input import PlanReader, StoredHistory
from plans.queries.verify_ledger import verify_ledger
from plans.runtime import transaction
from plans.runtime.base import plan_rows
from plans.runtime.outcomes import apply_decision, versions
from plans.runtime.scheduling import claim, evaluate_step, match_allowance
from plans.runtime.state import triggers
from tests.plans.runtime.machine import MOVES, Machine
from tests.support.machines import RUNS, run

pytestmark = [pytest.mark.slow, pytest.mark.long]


def test_the_promises_hold_after_every_move(db):
    run(RUNS, Machine)


class Allowing(Machine):
    """Most of its calls could be covered, and the verifier must agree with each that was."""

    agents, tools, policies = (
        ("agent",),
        ("pay", "pay", "pay", "read"),
        ("allowing", "allowing", "allowing_two", "quorum"),
    )
    moves = MOVES | {"allow": 20, "add_approval": 10, "approve": 6, "revoke_allowance": 2, "replan": 14}

    def teardown(self):
        try:
            verify_ledger()
        finally:
            super().teardown()


def test_the_promises_hold_under_allowances(db):
    run(RUNS // 2, Allowing)


class Standing(Allowing):
    """Its agent also makes calls in other plans, from the same count and total."""

    policies = ("standing", "standing", "standing", "standing_two", "allowing")
    moves = Allowing.moves | {"pay_elsewhere": 20, "halt": 0.2}


def test_the_promises_hold_under_standing_allowances(db):
    run(RUNS // 2, Standing)


class Signing(Allowing):
    policies = ("signed", "signed", "allowing")
    moves = MOVES | {"sign": 25, "lose_key": 4, "allow": 8, "lose_result": 8, "change_policy": 8}


def test_the_promises_hold_where_passkeys_are_asked_for(db):
    run(RUNS // 2, Signing)


class Amending(Machine):
    """Editors race with each other, with decisions and with replans, mostly where no policy asks for a review."""

    agents, policies = ("agent", "agent", "careful"), ("lenient", "lenient", "quorum", "allowing")
    moves = MOVES | {"amend": 25, "open_amend_page": 10, "approve_old_review": 4, "replan": 16, "reject": 6}


def test_the_promises_hold_while_people_amend(db):
    run(RUNS // 2, Amending)


def _only_what_is_rewritten(*args, real=review.needs_review, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Graph, "downstream", lambda graph, roots: set(roots))
        return real(*args, **options)


def _names_alone(change, preview, _):
    return change.policy.tool(preview["tool"]).context.keys() == preview.get("context", {}).keys()


def _nothing(*_, **__):
    return []


# What is taken out and what stands in for it; the complaint; and the agent, policies, tools and moves that show it.
FAULTS = {
    "an allowance that is never used up": (
        (match_allowance, "overdrawn", lambda *_: None),
        "overdrawn",
        ("agent", "allowing", "pay", "allow add_approval claim succeed replan"),
    ),
    "a standing allowance that forgets what people refused": (
        (match_allowance, "_was_refused", _nothing),
        "a call that was refused",
        ("agent", "standing", "read", "allow add_approval pay_elsewhere"),
    ),
    "an allowance that stands in for a quorum": (
        (match_allowance, "_allowance_approvers", lambda change, *_: [change.plan.owner]),
        "quorum is not met",
        ("agent", "allowing_two", "pay", "allow claim succeed"),
    ),
    "a claim that trusts an earlier look": (
        (claim, "evaluate_step", _nothing),
        "passed unseen|nobody asked",
        ("agent", "strict", "write", "claim succeed replan"),
    ),
    "a repeat that nobody is told of": (
        (StoredHistory, "flags", _nothing),
        "nobody asked|was not told",
        ("agent", "lenient", "read write", "claim approve succeed replan falsify_assumption"),
    ),
    "a forecast that forgets what has happened": (
        (PlanReader, "had_effect", _nothing),
        "against the forecast",
        ("bold", "lenient", "write", "claim approve succeed replan"),
    ),
    "a write that is fed unseen": (
        (review, "needs_review", _only_what_is_rewritten),
        "a step that nobody saw",
        ("bold", "lenient", "read write", "claim approve succeed feed_anew"),
    ),
    "a call that goes round review": (
        (review, "reviews_call", _nothing),
        "went round review",
        ("careful", "lenient", "read write", "approve ask"),
    ),
    "a replan that undoes an amendment unseen": (
        (versions, "undone_by", _nothing),
        "against an amendment",
        ("agent", "lenient", "read write", "amend replan claim"),
    ),
    "a replan that sets an amended step free": (
        (triggers, "overtaken_steps", _nothing),
        "against an amendment",
        ("agent", "lenient", "read write", "amend replan claim"),
    ),
    "a hold that the agent lifts": (
        (Trigger, "is_a_hold_on", _nothing),
        "lifted a person's hold",
        ("bold", "lenient", "read write", "approve hold replan"),
    ),
    "a lookup that is not made again": (
        (evaluate_step, "_has_context", _names_alone),
        "stale context",
        ("agent", "old new", "pay", "claim approve look_up change_policy"),
    ),
    "approvals that are not recounted": (
        (signals.changing, "send", _nothing),
        "quorum met|reads as good",
        ("agent", "quorum", "pay", "approve come_or_go change_groups"),
    ),
    "a removed passkey that still counts": (
        (Passkey, "counts", property(lambda key: key.confirmed_at is not None)),
        "no passkey|reads as good",
        ("agent", "signed", "pay", "sign lose_key"),
    ),
    "an allowance that lends a stronger proof than it has": (
        (quorum, "is_among", lambda *_: True),
        "no passkey",
        ("agent", "signed", "pay", "allow add_approval claim"),
    ),
    "a call that is sent again on a weaker proof": (
        (apply_decision, "quorum", SimpleNamespace(auth_methods=lambda _: quorum.DEFAULT_AUTH_METHODS)),
        "weaker proof",
        ("agent", "signed", "pay", "claim sign lose_result deny_it_happened wait"),
    ),
    "a team that anyone is on": (
        (Plan, "has_on_team", lambda *_: True),
        "an outsider",
        ("agent", "team", "pay", "approve meddle"),
    ),
    "a halt that no change reads": (
        (transaction, "lock_plan", lambda *args: plan_rows.lock_plan(*args)._replace(is_halted=False)),
        "a halted agent's",
        ("agent", "lenient old", "read pay", "halt lift claim look_up"),
    ),
    "a call that is sent again on one person's word": (
        (apply_decision, "can_approve_alone", lambda *_: True),
        "less authority",
        ("agent", "quorum", "pay", "claim approve lose_result deny_it_happened wait"),
    ),
}

# Where to start looking for a fault that few seeds show. If the moves change, the search only takes longer.
FIRST_SEEDS = {"a forecast that forgets what has happened": 39, "a call that is sent again on one person's word": 16}


@pytest.mark.once
@pytest.mark.parametrize("fault", FAULTS)
def test_it_finds(db, monkeypatch, fault):
    removal, complaint, (agent, policies, tools, moves) = FAULTS[fault]
    narrowed = {"agents": [agent], "policies": policies.split(), "tools": tools.split()}
    narrowed["moves"] = dict.fromkeys(moves.split(), 1)
    monkeypatch.setattr(*removal)
    with pytest.raises(AssertionError, match=complaint):
        run(100, type("Narrowed", (Machine,), narrowed), FIRST_SEEDS.get(fault, 0))
