import pytest

from plans.core.evaluation.inheritance import Lineage
from plans.models import Plan
from plans.queries.lineage import Above
from plans.runtime.base.change import Change
from tests.plans.delegation.machine import TreeMachine
from tests.support.machines import RUNS, run

pytestmark = [pytest.mark.slow, pytest.mark.long]

# What is taken out and what stands in for it; the complaint; and the moves that show it.
FAULTS = {
    "grants from above": ((Lineage, "grants", lambda *_: ()), "capability was gained", "change_policy"),
    "constraints from above": ((Lineage, "breach", lambda *_: None), "constraint above", "add_constraint"),
    "the lead's rules": ((Lineage, "chain", lambda _, agent: [agent]), "rule was avoided", "approve"),
    "shared totals": ((Change, "tree", property(lambda change: [change.plan.pk])), "split|unasked", "claim"),
    "a pause above": ((Above, "is_paused", False), "under a pause", "pause resume"),
    "the root's team": ((Plan, "has_on_team", Plan.is_visible_to), "outsider decided", "approve change_policy"),
}


def test_no_call_in_a_tree_is_one_that_its_root_could_not_have_made(db):
    run(RUNS, TreeMachine)


@pytest.mark.once
@pytest.mark.parametrize("fault", FAULTS)
def test_it_notices_the_loss_of(db, monkeypatch, fault):
    removal, complaint, moves = FAULTS[fault]
    monkeypatch.setattr(*removal)
    narrowed = {"moves": dict.fromkeys(moves.split(), 1) | {"delegate": 4, "claim": 4}}
    with pytest.raises(AssertionError, match=complaint):
        run(40, type("Narrowed", (TreeMachine,), narrowed))
