"""An allowance that covers its agent's calls in any plan."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import User
from audit.purge import purge, purge_older
from ledger.errors import Broken
from plans.core.evaluation.amendment import Amendment
from plans.models import Allowance, Plan, SpotCheck
from plans.queries.verify_ledger import verify_ledger
from plans.runtime.actions.amend_plan import amend_plan
from plans.runtime.actions.restore_backup import hold_unfinished
from plans.runtime.scheduling import shared_allowances
from tests.support.allowances import STANDING, ask, let_through, payments, rule, terms, tools, use_of, verified, why_not
from tests.support.amendments import amend
from tests.support.api import pay, step
from tests.support.evidence import Talk
from tests.support.trees import apply_policy, child, handed


@pytest.fixture
def api(api):
    api.apply_policy(tools=tools(allowances=STANDING))
    return api


def standing(api, who="viewer", query="?ended=false"):
    return api.call(who, "GET", f"/allowances{query}")["items"]


def stand(api, who="reviewer", status=200, **fields):
    """Grant one with the approval of a call, in a plan that then ends. Returns that plan."""
    plan = api.submit([pay("first", 49)], goal="Zanzibar's refund")
    allow = [terms(**{"standing": True, "expires": "7d", "why": "Zanzibar again", **fields})]
    plan.decide(plan.gate("first"), who=who, status=status, allow=allow, comment="For Zanzibar")
    if status == 200:
        plan.run("first")
    return plan


def test_it_covers_its_agents_other_plans_from_one_count_and_total(api):
    waiting = payments(api, 10, 60)
    origin = stand(api, max_total={"amount": 25})
    (gate,) = standing(api)
    assert (origin.state, waiting.states()) == ("succeeded", {"s0": "ready", "s1": "waiting_approval"})
    later = payments(api, 11)
    last = payments(api, 12)
    assert (let_through(waiting), let_through(later)) == ([10], [11])
    assert why_not(last, "s0") == [("max_total", "amount")]
    assert use_of(last, gate)["totals"] == {"amount": 21}
    assert [each["id"] for each in origin.get("/allowances")["items"]] == [gate["id"]]
    assert len(api.call("viewer", "GET", "/plans")["items"]) == 4


def test_it_is_for_one_agent(api):
    api.add_user("other", "agent")
    stand(api)
    assert api.submit([pay("p")], "other").gate("p")
    assert (standing(api, "other"), len(standing(api, "agent"))) == ([], 1)


@pytest.mark.parametrize("fields", [{"expires": "31d"}, {"args": {"key": {"equals": f"ghp_{'a1B2' * 9}"}}}])
def test_terms_that_are_not_permitted_approve_nothing(api, fields):
    assert stand(api, status=422, **fields).gate("first")
    assert not Allowance.objects.exists()


def test_a_request_is_edited_and_granted_at_its_own_gate(api):
    plan = payments(api, 5)
    asked = ask(plan, standing=True)
    assert ask(plan, standing=True)["id"] == asked["id"]
    plan.edit(asked, {"standing": False}, status=422)
    plan.decide(plan.edit(asked, {"max_calls": 1}))
    assert (let_through(plan), let_through(payments(api, 6))) == ([5], [])
    assert plan.edit(ask(plan), {"standing": True})["plan_id"] != plan.id


def test_an_approval_that_is_sent_twice_grants_once(api):
    plan = payments(api, 5)
    gate = plan.gate("s0")
    for _ in range(2):
        plan.decide(gate, allow=[terms(standing=True)])
    assert len(standing(api, query="")) == 1


ENDINGS = {
    "revoked": lambda api, plan: plan.revoke(standing(api)[0]),
    "expired": lambda api, plan: api.wait(601),
    "withdrawn": lambda api, plan: (api.apply_policy(tools=tools()), api.wait(1)),
    "restored": lambda api, plan: (hold_unfinished(timezone.now()), plan.post("/resume", who="admin"), plan.claim()),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_when_it_ends_its_ready_calls_wait_again(api, ending):
    stand(api, expires=600)
    plan = payments(api, 5)
    ENDINGS[ending](api, plan)
    assert (why_not(plan, "s0"), standing(api)) == ([("ended", "")], [])
    assert standing(api, query="?ended=true")[0]["allowance"]["state"] == ending


def test_a_policy_that_withdrew_it_and_was_taken_back_still_ended_it(api):
    stand(api)
    api.apply_policy(tools=tools())
    api.apply_policy(tools=tools(allowances=STANDING))
    assert let_through(payments(api, 5)) == []


def test_its_approvers_are_counted_for_each_call(api):
    api.apply_policy(tools=tools(allowances=STANDING), rules=[rule(group="finance", quorum=2, allowances=True)])
    first, large = payments(api, 1, 2), payments(api, 30)
    first.decide(first.gate("s0"), who="finance-1", allow=[terms(standing=True)])
    assert (let_through(first), why_not(large, "s0")) == ([1, 2], [("authority", "")])
    large.decide(large.gate("s0"), who="finance-2", allow=[terms(standing=True)])
    assert (len(standing(api)), let_through(large)) == (1, [30])
    last = payments(api, 31)
    api.call("admin", "PATCH", "/users/finance-2", {"groups": []})
    assert why_not(last, "s0") == [("authority", "")]


@pytest.mark.parametrize("refusal", ["reject", "edit", "revoke"])
def test_it_never_covers_what_a_person_refused_even_in_a_purged_plan(api, refusal):
    earlier = payments(api, 5)
    gate = earlier.gate("s0")
    {"reject": lambda: earlier.decide(gate, "reject"), "edit": lambda: earlier.edit(gate, {"amount": 4})}.get(
        refusal, lambda: earlier.revoke(gate)
    )()
    earlier.post("/cancel")
    purge(Plan.objects.get(plan_id=earlier.id))
    stand(api)
    plan = payments(api, 5.0, 6)
    assert (let_through(plan), why_not(plan, "s0")) == ([6], [("refused_before", "")])


def test_nor_a_waiting_call_that_a_person_amended(api):
    earlier, person = Plan.objects.get(plan_id=payments(api, 5, 6, 7).id), User.objects.get(name="reviewer")
    amend_plan(earlier, person, 1, Amendment(drop=["s0"], step_args={"s1": {"amount": 4}}), "Not these")
    stand(api)
    assert let_through(payments(api, 5, 6, 7)) == [7]


def test_nor_a_call_that_was_amended_before_its_turn(api):
    earlier = api.submit([step("r"), *(pay(f"p{n}", n, ["r"]) for n in (5, 6, 7))])
    amend(earlier, drop=["p5"], step_args={"p6": {"amount": 4}})
    stand(api)
    assert let_through(payments(api, 4, 5, 6, 7)) == [4, 7]


def should_have_asked(api, who="reviewer"):
    body = {"verdict": "should_have_asked", "comment": "Wrong payee"}
    api.call(who, "POST", f"/spot-checks/{SpotCheck.objects.get(attempt__tool='pay').pk}/verdict", body)


def test_a_spot_check_ends_its_renewal_and_keeps_the_call_out_of_any_other(api):
    api.apply_policy(tools=tools(allowances=STANDING), spot_check=1)
    stand(api)
    plan = payments(api, 10, 70)
    plan.run("s0")
    plan.decide(plan.gate("s1"), allow=[terms(standing=True, expires="7d", why="Zanzibar again")])
    should_have_asked(api)
    assert standing(api) == []
    assert "Wrong payee" not in str(standing(api, query=""))
    stand(api, max_calls=50)
    assert let_through(payments(api, 10, 11)) == [11]


def test_a_spot_check_ends_an_allowance_that_another_team_holds(api):
    api.add_user("helper", "agent")
    agents = {"agent": {"delegates_to": ["helper"], "seen_by": ["legal"]}, "helper": {"seen_by": ["finance"]}}
    api.reader = "admin"
    api.add_user("lawyer", "reviewer", ["legal"])
    api.add_user("both", "reviewer", ["legal", "finance"])
    api.apply_policy(tools=tools(allowances=STANDING), agents=agents, spot_check=1)
    own = api.submit([pay("first", 49)], "helper")
    own.decide(own.gate("first"), who="both", allow=[terms(standing=True, delegable=True)])
    child(api.submit([handed("d")]), [pay("p")], "d").run("p")
    should_have_asked(api, "lawyer")
    assert standing(api, "admin") == []


def test_a_helpers_own_that_everybody_can_read_does_not_cover_a_teams_work(api):
    api.add_user("helper", "agent")
    api.reader = "admin"
    apply_policy(api, {"agent": {"seen_by": ["finance"]}}, tools=tools(allowances=STANDING))
    own = api.submit([pay("first", 49)], "helper")
    own.decide(own.gate("first"), who="finance-1", allow=[terms(standing=True, delegable=True)])
    below = child(api.submit([handed("d")]), [pay("p")], "d")
    claim = below.claim("p")
    (gate,) = standing(api)
    assert below.id not in str(api.call("viewer", "GET", f"/plans/{gate['plan_id']}/events"))
    assert (claim, why_not(below, "p")) == (None, [])


def test_a_restore_sends_the_calls_that_it_covered_back_to_people(api):
    earlier = payments(api, 5)
    stand(api)
    later = payments(api, 6)
    hold_unfinished(timezone.now())
    assert earlier.states() == later.states() == {"s0": "waiting_approval"}


def test_it_covers_no_call_for_its_granter_and_none_once_they_have_left(api):
    stand(api)
    assert Talk(api).ask("pay", {"amount": 4})["state"] == "run"
    assert Talk(api).ask("pay", {"amount": 3}, on_behalf_of="reviewer")["state"] == "waiting"
    ready = payments(api, 5)
    api.call("admin", "PATCH", "/users/reviewer", {"active": False})
    assert ready.states() == {"s0": "waiting_approval"}


@pytest.mark.parametrize("delegable", [False, True])
def test_delegated_work_needs_it_to_be_delegable(api, delegable):
    api.add_user("helper", "agent")
    apply_policy(api, tools=tools(allowances=STANDING))
    stand(api, delegable=delegable)
    below = child(api.submit([handed("d")]), [pay("p"), pay("q", 99)], "d")
    assert bool(below.claim("p")) == delegable
    below.decide(below.gate("q"), allow=[terms(standing=True)], status=422)


def test_it_outlives_a_purge_and_an_export_says_nothing_else_of_where_it_was_granted(api):
    origin = stand(api)
    api.wait(60)
    assert [plan.plan_id for plan, _ in purge_older(timezone.now())] == [origin.id]
    plan = payments(api, 5, 6)
    assert let_through(plan) == [5, 6]
    export = api.send("viewer", "GET", f"/plans/{plan.id}/export").getvalue()
    assert (b"Zanzibar" in export, origin.id.encode() in export) == (False, False)
    (gate,) = verified(export).authority.gates.values()
    assert (list(gate.approvals), gate.attempts) == (["reviewer"], 2)
    plan.revoke(standing(api)[0])
    assert len(list(purge_older(timezone.now() + timedelta(seconds=1)))) == 1
    assert "Zanzibar" not in json.dumps(standing(api, query="?ended=true"))


def test_its_holder_cannot_be_used_as_a_plan(api):
    stand(api)
    holder = standing(api)[0]["plan_id"]
    assert api.call("agent", "POST", f"/plans/{holder}/cancel", {}, 409)["code"] == "not_a_plan"
    api.call("agent", "POST", "/calls", {"plan_id": holder, "call_id": "1", "tool": "read"}, 409)
    api.call("agent", "POST", f"/plans/{holder}/messages", {"on_behalf_of": "reviewer"}, 409)
    assert api.call("viewer", "GET", f"/plans/{holder}")["steps"] == []


@pytest.mark.parametrize(("max_calls", "complaint"), [(1, "together overdrew"), (5, "is not what standing-")])
def test_verify_finds_calls_that_were_kept_from_its_count(api, monkeypatch, max_calls, complaint):
    stand(api, max_calls=max_calls)
    monkeypatch.setattr(shared_allowances, "tell_holder", lambda *_: None)
    plans = []
    for amount in (5, 6):
        plans.append(payments(api, amount))
        let_through(plans[-1])
        Allowance.objects.update(calls=0)
    with pytest.raises(Broken, match=complaint):
        verify_ledger()
    for plan in plans:
        plan.post("/cancel")
        purge(Plan.objects.get(plan_id=plan.id))
