"""Who gets a delegated step, what they see of it, and what its token can do."""

import pytest

from tests.support.api import PlanDriver, step
from tests.support.trees import apply_policy, as_agent, child, handed, take


def codes(problems):
    return {problem["code"] for problem in problems if problem["severity"] == "error"}


def test_a_step_goes_only_to_the_plans_own_agent_or_one_that_is_listed(api):
    assert codes(api.problems([handed(to="helper"), handed("own", to="agent")])) == set()
    assert codes(api.problems([handed(to="reviewer")])) == {"delegation_denied"}
    assert codes(api.problems([handed(to="agent")], "helper")) == {"delegation_denied"}


@pytest.mark.parametrize(
    "spec",
    [
        handed(tool="write"),
        handed(compensate={"tool": "write"}),
        step("a", ":delegate"),
        step("a", alternative={"tool": ":delegate"}),
    ],
)
def test_a_step_delegates_or_calls_but_not_both(api, spec):
    assert codes(api.problems([spec]))


def test_the_forecast_does_not_vouch_for_a_child(api):
    (forecast,) = api.call("agent", "POST", "/validate", {"goal": "G", "steps": [handed()]})["forecast"]
    assert (forecast["stops"], forecast["unknown"]) == ("may", ["the calls of its child plan"])


def test_the_claim_holds_the_contract_and_inputs_and_nothing_else(api):
    part = handed(args={"n": "${steps.look.n}"}, metadata="MARK", preconditions=["facts.word == 'MARK'"])
    parent = api.submit([step("look"), part], facts={"word": "MARK"}, constraints=["Never say MARK"], goal="MARK")
    parent.run("look", {"n": 3})
    assert parent.claim("part") is None
    api.call("careful", "POST", "/claims", {"plan_id": parent.id}, 404)
    claim = api.call("helper", "POST", "/claims", {})
    assert (claim["tool"], claim["args"], claim["inputs"]) == (None, {"n": 3}, {"look": {"n": 3}})
    assert claim["step"]["objective"] == "See to part"
    assert "MARK" not in str(claim)
    assert claim["token"] not in str(parent.events())
    api.call("helper", "GET", f"/plans/{parent.id}", status=404)


def test_a_claim_that_is_sent_again_gives_the_same_token(api):
    api.submit([handed()])
    first, again = (api.call("helper", "POST", "/claims", {}, headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert first == again


def test_an_agent_can_ask_for_delegated_steps_alone(api):
    api.submit([step("own")], "helper")
    api.call("helper", "POST", "/claims", {"delegated": True}, 204)
    api.submit([handed()])
    assert api.call("helper", "POST", "/claims", {"delegated": True})["step_id"] == "part"


def test_a_token_is_for_one_plan(api):
    own = api.submit([step("a")], "helper")
    parent = api.submit([handed(), handed("other")])
    sibling, mine = child(parent, [step("a")], "other"), child(parent, [step("a")])
    sub = mine.owner
    second = api.call(sub, "POST", "/plans", {"goal": "More", "steps": [step("a")]}, 409)
    assert second["code"] == "child_exists"
    assert api.call(sub, "POST", "/calls", {"tool": "read", "call_id": "c", "plan_id": "new"}, 409)
    assert [plan["plan_id"] for plan in api.call(sub, "GET", "/plans")["items"]] == [mine.id]
    for other in (own, sibling, parent):
        api.call(sub, "GET", f"/plans/{other.id}", status=404)
        api.call(sub, "POST", "/claims", {"plan_id": other.id}, 404)
        api.call(sub, "POST", f"/plans/{other.id}/cancel", {}, 404)
        api.call(sub, "POST", "/calls", {"tool": "read", "call_id": "c", "plan_id": other.id}, 409)
    as_agent(sibling, sub).finish(sibling.claim("a"), expect=404)
    assert api.call(sub, "POST", "/claims", {})["plan_id"] == mine.id
    api.call(sub, "POST", "/claims", {}, 204)


def test_a_token_of_a_person_has_none_of_their_powers(api):
    parent = api.submit([handed(to="admin")], "admin")
    mine = child(parent, [step("a", after=[{"kind": "approval"}])], who="admin")
    mine.decide(mine.gate("a"), who=mine.owner, status=403)
    api.call(mine.owner, "GET", "/users", status=403)
    api.call(mine.owner, "POST", "/halts", {"reason": "x"}, 403)


def test_a_forged_token_is_refused(api):
    sub = take(api.submit([handed()]))
    for forged in (api.tokens[sub][:-1] + "g", "pgd_", "pgd_²_a", f"pgd_{'9' * 30}_a"):
        api.tokens["forged"] = forged
        api.call("forged", "GET", "/tools", status=401)


def test_after_its_step_a_token_only_reports_what_was_already_out(api):
    parent = api.submit([handed()])
    mine = child(parent, [step("w", "write"), step("next", "write", args={"n": 1})])
    out = mine.claim("w")
    parent.post("/cancel", who="reviewer")
    refusal = api.call(mine.owner, "POST", "/claims", {}, 401)
    assert (refusal["code"], refusal["plan_state"]) == ("delegation_ended", "cancelled")
    mine.finish(out, {"id": 7}, expect=409)
    assert [effect["step_id"] for effect in mine.get()["effects"]] == ["w"]


def test_calls_with_a_token_are_one_run_whose_result_is_the_output(api):
    parent = api.submit([handed()])
    sub = take(parent)
    first, second = (api.call(sub, "POST", "/calls", {"tool": "read", "call_id": id}) for id in "ab")
    run = PlanDriver(api, first["plan_id"], sub)
    assert (second["plan_id"], run.get()["parent"], run.get()["goal"]) == (run.id, parent.id, "See to part")
    run.finish(first), run.finish(second)
    run.post("/close", {"result": {"n": 2}})
    assert (parent.state, parent.step("part")["output"]) == ("succeeded", {"n": 2})


def test_an_agent_that_is_only_delegated_to_starts_nothing_itself(api):
    apply_policy(api, {"helper": {"delegated_only": True}})
    api.call("helper", "POST", "/plans", {"goal": "Mine", "steps": [step("a")]}, 403)
    api.call("helper", "POST", "/calls", {"tool": "read", "call_id": "c"}, 403)
    assert child(api.submit([handed()]), [step("a")]).claim("a")


def test_the_agent_may_answer_the_step_itself_until_there_is_a_child(api):
    parent = api.submit([handed(), handed("other")])
    as_agent(parent).run("part", {"n": 1})
    claim = as_agent(parent).claim("other")
    parent.finish(claim, expect=403)
    api.tokens["sub"] = claim["token"]
    api.submit([step("a")], "sub")
    assert as_agent(parent).finish(claim, expect=409)["code"] == "child_exists"
    assert parent.states() == {"part": "succeeded", "other": "running"}
