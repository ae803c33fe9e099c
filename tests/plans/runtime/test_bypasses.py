"""Ways by which a call could get round the person who was meant to see it."""

import pytest
from django.utils import timezone

from plans.core.base import sandbox
from plans.core.cel import interpreter
from plans.runtime.actions.restore_backup import hold_unfinished
from tests.plans.runtime.books import looking_in
from tests.support.api import pay, step

TWO = {"id": "two", "tool": "pay", "require": {"group": "finance", "quorum": 2}}
CAP = {"id": "cap", "tool": "write", "sum": "args.amount", "when": "total > 100", "require": {}}


def approved_by_two(api, **fields):
    api.apply_policy(rules=[TWO])
    plan = api.submit([pay("p", **fields)])
    gate = plan.gate("p")
    for who in ("finance-1", "finance-2"):
        plan.decide(gate, who=who)
    return plan


def needs(gate):
    return [(each["group"], each["quorum"]) for each in gate["requires"]]


def change(api, name, **fields):
    api.call("admin", "PATCH", f"/users/{name}", fields)


@pytest.mark.parametrize("who", ["reviewer", "finance-1"])
@pytest.mark.parametrize("rules", [[TWO], []])
def test_one_persons_word_does_not_send_a_two_person_call_again(api, who, rules):
    plan = approved_by_two(api)
    plan.fail(plan.claim("p"), "unknown")
    api.apply_policy(rules=rules)
    plan.decide(plan.gate("p", "in_doubt"), "reject", who)
    api.wait(10)
    gate = plan.gate("p")
    assert (plan.claim("p"), gate["decisions"]) == (None, [])
    assert ("finance", 2) in needs(gate)
    assert f"{who} says that it did not happen" in gate["note"]
    for approver in ("finance-1", "finance-2"):
        plan.decide(gate, who=approver)
    assert plan.claim("p")["attempt"] == 2


def test_whoever_could_have_approved_it_alone_can_send_it_again(api):
    plan = api.submit([pay("p")])
    plan.decide(plan.gate("p"))
    plan.fail(plan.claim("p"), "unknown")
    plan.decide(plan.gate("p", "in_doubt"), "reject", "finance-1")
    api.wait(10)
    assert plan.claim("p")


@pytest.mark.parametrize("ending", ["made", "denied"])
def test_a_replan_does_not_shed_the_authority_that_the_same_call_needed(api, ending):
    asked = [{"kind": "approval", "group": "finance"}]
    plan = api.submit([step("w", "write", asked, budget={"max_attempts": 1})], open=True)
    plan.decide(plan.gate("w"), who="finance-1")
    if ending == "made":
        plan.run("w")
    else:
        plan.fail(plan.claim("w"), "unknown")
        plan.decide(plan.gate("w", "in_doubt"), "reject")
    plan.replan({"op": "insert", "step": step("again", "write")})
    assert ("finance", 1) in needs(plan.gate("again"))


def test_after_a_restore_one_reviewer_does_not_release_a_two_person_call(api):
    plan, simple = approved_by_two(api), api.submit([step("w", "write", [{"kind": "approval"}])])
    simple.decide(simple.gate("w"))
    hold_unfinished(timezone.now())
    for each in (plan, simple):
        each.post("/resume", who="reviewer")
    assert (plan.claim("p"), plan.gate("p")["decisions"]) == (None, [])
    assert simple.claim("w")


def test_a_share_that_ran_out_of_time_takes_no_other_with_it_and_is_no_zero(api, monkeypatch):
    def run(function, *args, real=sandbox.run, **options):
        if function is interpreter.values and any("heavy" in scope["args"] for scope in args[1]):
            raise sandbox.LimitExceeded("it needs more than 2 s")
        return real(function, *args, **options)

    calls = {"first": {"amount": 90}, "heavy": {"amount": 1, "heavy": True}, "last": {"amount": 1}}
    plan = api.submit([step(id, "write", args=args) for id, args in calls.items()])
    plan.run("first")
    heavy = plan.claim("heavy")
    monkeypatch.setattr(sandbox, "run", run)
    api.apply_policy(rules=[CAP])
    assert plan.claim("last") is None
    assert "not known for an earlier call" in plan.gate("last")["requires"][0]["why"]
    plan.fail(heavy, "business")  # it had no effect, so the total is known again, and the 90 is in it
    plan.replan({"op": "cancel", "id": "heavy"}, {"op": "insert", "step": step("more", "write", args={"amount": 11})})
    assert "to 101: 90 earlier" in plan.gate("more")["requires"][0]["why"]


def test_an_unknown_share_shuts_only_its_own_total_and_only_within_the_window(api):
    api.apply_policy(rules=[{**CAP, "per": "args.to", "window": "1h"}])

    def is_free(**args):
        return api.submit([step("w", "write", args=args)]).claim("w") is not None

    odd = api.submit([step("w", "write", args={"to": "a", "amount": "ninety"})])
    odd.decide(odd.gate("w"))
    odd.run("w")
    assert (is_free(to="a", amount=1), is_free(to="b", amount=1)) == (False, True)
    api.wait(3601)
    assert is_free(to="a", amount=1)


@pytest.fixture
def reviewed(api):
    api.apply_policy(agents={"agent": {"review": "risky"}})
    steps = [step("find"), step("check", after=["find"]), step("w", "write", args={"to": "${steps.check.to}"})]
    plan = api.submit([*steps, step("aside")])
    plan.decide(plan.gate(kind="review"))
    return plan


def test_risky_reviews_a_change_to_anything_that_a_write_builds_on(reviewed):
    assert reviewed.replan({"op": "replace", "step": step("aside", args={"q": 2})})["state"] == "published"
    reviewed.fail(reviewed.claim("find"))
    assert reviewed.replan()["state"] == "published"  # the same steps again
    assert reviewed.replan({"op": "replace", "step": step("find", "think")})["state"] == "in_review"


@pytest.mark.parametrize(("who", "state"), [("agent", "in_review"), ("reviewer", "published")])
def test_only_a_person_lifts_a_persons_hold(reviewed, who, state):
    reviewed.post("/triggers", {"reason": "new_information", "evidence": "Closed", "steps": ["w"]}, 201, "reviewer")
    assert reviewed.replan(who=who)["state"] == state


def test_nothing_of_a_deactivated_agent_starts_and_its_plans_say_why(api):
    books = {"risk": "write", "run": {"python": "tests.plans.runtime.books:new"}}
    api.apply_policy(tools={**looking_in("old"), "post": books})
    plan = api.submit([step("w", "post"), pay("p")])
    change(api, "agent", active=False)
    api.work()
    why = "agent has been deactivated, so no call starts."
    assert [plan.get()["stopped"], plan.step("w")["why"], plan.step("p")["why"]] == [why] * 3
    change(api, "agent", active=True)
    api.work()
    assert (plan.get()["stopped"], plan.states()) == (None, {"w": "succeeded", "p": "waiting_approval"})


def test_a_lookup_is_made_again_when_it_changes_and_only_then(api):
    api.apply_policy(tools=looking_in("old"))
    plan = api.submit([pay("p")])
    api.work()
    plan.decide(plan.gate("p"))
    api.apply_policy(tools=looking_in("old"), rules=[CAP])
    api.wait(1)
    assert plan.states() == {"p": "ready"}
    api.apply_policy(tools=looking_in("new"))
    assert plan.claim("p") is None
    api.work()
    assert plan.gate("p")["preview"]["context"] == {"order": "new"}


@pytest.mark.parametrize(
    ("away", "back"),
    [
        ({"groups": []}, {"groups": ["finance"]}),
        ({"active": False}, {"active": True}),
        ({"role": "viewer"}, {"role": "reviewer"}),
    ],
)
def test_a_change_to_a_person_recounts_at_once_in_both_directions(api, away, back):
    plan = approved_by_two(api)
    change(api, "finance-1", **away)
    assert plan.states() == {"p": "waiting_approval"}
    assert [(made["person"], made["counts"]) for made in plan.gate("p")["decisions"]] == [
        ("finance-1", False),
        ("finance-2", True),
    ]
    change(api, "finance-1", **back)
    assert (plan.states(), plan.gates()) == ({"p": "ready"}, [])
