"""Racing requests, on PostgreSQL, where they really do run at once."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.api import pay, step
from tests.support.databases import migrated_postgres

pytestmark = pytest.mark.slow

ROUNDS = range(6)


@pytest.fixture(scope="module")
def server(new_server, postgres):
    server = new_server(migrated_postgres()).populate()
    total = {"id": "sum", "tool": "write", "sum": "args.amount", "window": "1h", "when": "total > 500", "require": {}}
    server.apply_policy(resources={"van": 3}, rules=[total])
    return server


def race(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def won(claims):
    return [claim for claim in claims if claim]


def test_claimers_never_share_a_step(server):
    plan = server.submit([step(n) for n in range(8)])
    assert sorted(claim["step_id"] for claim in won(race(*[plan.claim] * 12))) == list("01234567")


def test_plans_never_share_a_slot(server):
    needs = [{"kind": "resource", "resource": name} for name in ("van", "driver")]
    for _ in ROUNDS:
        # Several owners, because a rule with a window makes one agent's claims take turns.
        plans = [
            server.submit([step("a", after=needs[: 1 + n % 2])], who=("agent", "reviewer", "admin")[n % 3])
            for n in range(9)
        ]
        claims = race(*(plan.claim for plan in plans))
        assert (len(won(claims)), len(won(claims[1::2])) <= 1) == (3, True)
        race(*(partial(plan.finish, claim) for plan, claim in zip(plans, claims, strict=True) if claim))


def test_claimers_never_overspend(server):
    plan = server.submit([step(n, budget={"max_cost": 1}) for n in range(10)], budget={"max_cost": 10})
    plan.run("0", cost=6)
    assert len(won(race(*[plan.claim] * 9))) == 4


def test_plans_never_pass_a_total_together(server):
    plans = [server.submit([step("w", "write", args={"amount": 90})]) for _ in range(10)]
    assert len(won(race(*(plan.claim for plan in plans)))) == 5


def test_of_two_decisions_one_wins_and_the_other_is_told(server):
    for _ in ROUNDS:
        plan = server.submit([pay("p")])
        gate = plan.gate("p")
        send = partial(server.send, method="POST", path=f"/gates/{gate['id']}/decisions")
        body = {"digest": gate["digest"], "comment": "Racing"}
        approval, rejection = race(
            partial(send, "finance-1", body={**body, "decision": "approve"}),
            partial(send, "finance-2", body={**body, "decision": "reject"}),
        )
        loser, outcome = (
            (rejection, "approved by finance-1") if approval.is_success else (approval, "rejected by finance-2")
        )
        assert (loser.status_code, outcome in loser.json()["message"]) == (409, True)
        assert plan.states()["p"] == ("ready" if approval.is_success else "failed")


def test_of_a_revocation_and_a_claim_one_wins(server):
    for _ in ROUNDS:
        plan = server.submit([pay("p")])
        gate = plan.decide(plan.gate("p"))
        claim, revoked = race(
            plan.claim, partial(server.send, "reviewer", "POST", f"/gates/{gate['id']}/revoke", {"comment": "No"})
        )
        assert revoked.status_code == (409 if claim else 200)


def test_of_two_proposals_on_one_base_one_is_published(server):
    for _ in ROUNDS:
        plan = server.submit([step("a")])
        bodies = [{"base_version": 1, "why": "Why", "patch": {"op": "insert", "step": step(id)}} for id in "bc"]
        answers = race(*(partial(server.send, "agent", "POST", f"/plans/{plan.id}/versions", body) for body in bodies))
        assert (sorted(answer.status_code for answer in answers), len(plan.states())) == ([201, 409], 2)


def test_one_key_sent_twice_at_once_claims_once(server):
    plan = server.submit([step("a"), step("b")])
    first, second = race(
        *[partial(server.call, "agent", "POST", "/claims", {"plan_id": plan.id}, 200, {"Idempotency-Key": "k"})] * 2
    )
    assert first == second
