import pytest

from tests.support.api import pay, step


def when(source, condition):
    return {"step": source, "kind": "control", "when": condition}


def holding(resource, **fields):
    return {"kind": "resource", "resource": resource, **fields}


def test_a_claim_carries_bound_values_and_only_data_inputs(api):
    after = [{"step": "b", "kind": "control"}]
    last = step("c", after=after, args={"n": "${steps.a.n}", "big": 2**63 + 1, "text": "a\0b"})
    plan = api.submit([step("a"), step("b"), last], constraints=["Be polite"])
    plan.run("a", {"n": 1.0})
    assert (plan.step("c")["waiting_on"], plan.step("c")["why"]) == (["b"], "It waits for b.")
    plan.run("b")
    claim = plan.claim()
    assert repr(claim["args"]) == repr({"big": 2**63 + 1, "n": 1.0, "text": "a\0b"})
    assert (claim["inputs"], claim["constraints"]) == ({"a": {"n": 1.0}}, [{"text": "Be polite"}])


@pytest.mark.parametrize(("output", "code"), [({}, "binding_failed"), ({"n": "5"}, "bad_args")])
def test_a_value_is_never_guessed_or_coerced(api, output, code):
    plan = api.submit([step("a"), pay("p", "${steps.a.n}")])
    plan.run("a", output)
    assert (plan.failure("p"), plan.gates(), plan.state) == (code, [], "needs_replan")


def test_a_false_condition_skips_what_needs_its_step(api):
    plan = api.submit(
        [
            step("a"),
            step("slow"),
            step("big", after=[when("a", "steps.a.n > 10"), "slow"]),
            step("next", after=["big"]),
            step("either", after=["big", "a"], join="any"),
            step("anyway", after=[{"step": "big", "optional": True}]),
        ]
    )
    plan.run("a", {"n": 2})
    assert [plan.states()[id] for id in ("big", "next", "either", "anyway")] == ["skipped", "skipped", "ready", "ready"]


def test_a_condition_waits_for_the_steps_that_it_reads_and_fails_on_an_error(api):
    plan = api.submit([step("a"), step("b"), step("c", after=[when("a", "steps.b.n > 1")])])
    plan.run("a")
    assert plan.states()["c"] == "pending"
    plan.run("b", {})
    assert plan.failure("c") == "precondition_failed"


def test_any_takes_the_first_success_and_is_not_held_by_the_others_failure(api):
    plan = api.submit([step("a"), step("b"), step("j", after=["a", "b"], join="any")])
    plan.fail(plan.claim("a"))
    assert plan.triggers()[0]["scope"] == ["a"]
    plan.run("b", {"n": 2})
    claim = plan.claim("j")
    assert (claim["inputs"], claim["missing"]) == ({"b": {"n": 2}}, ["a"])


def test_settled_takes_partial_outputs_and_does_without_blocked_steps(api):
    lenient = {"on_failure": "continue"}
    plan = api.submit(
        [
            step("part", **lenient),
            step("bad", output_schema={"required": ["n"]}, **lenient),
            step("behind", after=["bad"]),
            step("j", after=["part", "behind", "bad"], join="settled"),
        ]
    )
    plan.fail(plan.claim("part"), "partial", {"rows": 2})
    plan.fail(plan.claim("bad"), "partial", {"rows": 1})
    claim = plan.claim("j")
    assert (claim["inputs"], sorted(claim["missing"])) == ({"part": {"rows": 2}}, ["bad", "behind"])


def test_a_wide_join_starts_when_its_last_dependency_ends_whatever_the_order(api):
    ids = [f"s{n}" for n in range(12)]
    plan = api.submit([*map(step, ids), step("j", after=ids)])
    for id in ids[1::2] + ids[::2]:
        assert plan.states()["j"] == "pending"
        plan.run(id)
    assert len(plan.claim("j")["inputs"]) == 12


def test_slots_are_shared_by_all_plans_and_named_from_the_arguments(api):
    api.apply_policy(tools={"ship": {"risk": "read", "resources": ["order:{id}"]}}, resources={"van": 2})
    plans = [api.submit([step("a", "ship", [holding("van")], args={"id": id})]) for id in (7, 7.0, 8, 9)]
    claims = [plan.claim() for plan in plans]
    assert [claim is not None for claim in claims] == [True, False, True, False]
    assert plans[3].step("a")["why"] == "Another step holds van."
    plans[0].finish(claims[0])
    assert plans[1].claim()


def test_a_busy_resource_does_not_hold_up_the_next_step(api):
    plan = api.submit([step("a", after=[holding("till")]), step("b", after=[holding("till")]), step("c")])
    assert [plan.claim()["step_id"], plan.claim()["step_id"], plan.claim()] == ["a", "c", None]


def test_a_resource_edge_waits_for_any_ending(api):
    plan = api.submit([step("a"), step("b", after=["a"]), step("c", after=[holding("till", step="b")])])
    plan.fail(plan.claim("a"))
    assert plan.states() == {"a": "failed", "b": "blocked", "c": "ready"}


def test_a_precondition_compares_inputs(api):
    rule = {"id": "agree", "check": "steps.a.n == steps.b.n"}
    plan = api.submit([step("a"), step("b"), step("c", preconditions=[rule])])
    plan.run("a", {"n": 1})
    plan.run("b", {"n": 2})
    assert plan.step("c")["failure"] == {
        "code": "precondition_failed",
        "message": "The precondition agree does not hold: steps.a.n is 1, steps.b.n is 2",
    }


def test_the_longest_remaining_path_goes_first_within_the_parallel_limit(api):
    steps = [step("short", estimate=5), step("head", estimate=1), step("tail", after=["head"], estimate=60)]
    plan = api.submit(steps, budget={"max_parallel": 1})
    assert [plan.claim()["step_id"], plan.claim()] == ["head", None]
    assert plan.step("short")["why"] == "The plan may run only 1 at a time."


def test_reserved_money_is_waited_for_and_spent_money_fails_the_step(api):
    steps = [step(id, budget={"max_cost": 3}) for id in "abc"]
    plan = api.submit(steps, budget={"max_cost": 9})
    plan.run("a", cost=4)
    claim = plan.claim("b")
    assert plan.get()["cost"] == {"spent": 4, "reserved": 3, "budget": 9, "at_risk": True}
    assert (plan.claim("c"), plan.states()["c"]) == (None, "ready")
    plan.finish(claim)
    assert (plan.failure("c"), plan.triggers()[0]["reason"]) == ("budget_exhausted", "budget_exhausted")


def test_nothing_starts_past_the_deadline(api):
    plan = api.submit([step("a"), step("b", after=["a"]), pay("p")], budget={"deadline": "10m"})
    claim = plan.claim("a")
    api.wait(601)
    plan.finish(claim)
    assert [plan.failure("b"), plan.failure("p"), plan.gates()] == ["budget_exhausted", "budget_exhausted", []]


def test_a_pause_holds_steps_and_flags_gates_and_only_a_person_lifts_a_persons(api):
    plan = api.submit([step("a"), pay("p")])
    plan.post("/pause")
    plan.post("/pause", who="reviewer")
    assert (plan.state, plan.claim(), plan.gate("p")["flags"]) == ("paused", None, ["on_hold"])
    plan.post("/resume", status=403)
    plan.post("/resume", who="reviewer")
    assert plan.claim()["step_id"] == "a"
