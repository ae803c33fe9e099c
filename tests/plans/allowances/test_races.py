"""Claims that come at once. With TEST_SETUP=scaled, on PostgreSQL."""

from functools import partial

import pytest

from tests.plans.delegation.test_races import at_once
from tests.support.allowances import STANDING, grant, payments, tools, use_of
from tests.support.api import pay
from tests.support.trees import apply_policy, child, handed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(new_server):
    server = new_server().populate()
    server.add_user("helper", "agent")
    apply_policy(server, tools=tools(allowances=STANDING))
    return server


@pytest.mark.parametrize("limit", [{"max_calls": 3}, {"max_total": {"amount": 135}}])
def test_racing_claims_across_a_tree_never_overdraw_it(server, limit):
    root = server.submit([*(handed(f"d{n}") for n in range(4)), *(pay(f"p{n}", 40 + n / 10) for n in range(4))])
    children = [child(root, [pay("p", 41 + n)], f"d{n}") for n in range(4)]
    gate = grant(root, delegable=True, **limit)
    claims = [*(partial(root.claim, f"p{n}") for n in range(4)), *(partial(each.claim, "p") for each in children)]
    assert len(list(filter(None, at_once(*claims)))) == use_of(root, gate)["calls"] == 3
    assert "stayed inside an allowance" in server.cli("verify").stdout


def test_no_call_starts_after_a_revocation_that_races_it(server):
    plan = payments(server, *range(1, 9))
    gate = grant(plan)
    at_once(*(partial(plan.claim, f"s{n}") for n in range(4)), partial(plan.revoke, gate))
    types = [e["type"] for e in plan.events() if e["type"] == "attempt.started" or e["data"].get("ending")]
    assert (types[-1], plan.claim()) == ("gate.void", None)
    assert use_of(plan, gate)["calls"] == len(types) - 1


def test_racing_plans_never_overdraw_a_standing_allowance_nor_start_after_its_revocation(server):
    first, *plans = (payments(server, 51 + n / 10) for n in range(9))
    bounds = {"amount": {"min": 51, "max": 52}, "currency": {"any": True}}
    gate = grant(first, standing=True, args=bounds, max_calls=3)
    assert len(list(filter(None, at_once(*(plan.claim for plan in plans))))) == use_of(first, gate)["calls"] == 3
    renewed = grant(first, standing=True, args=bounds, max_calls=9)
    *claims, _ = at_once(*(plan.claim for plan in plans), partial(first.revoke, renewed))
    assert (len(list(filter(None, claims))), first.claim()) == (use_of(first, renewed)["calls"], None)
    assert "stayed inside an allowance" in server.cli("verify").stdout
