"""What will stop, said before it runs."""

from plans.models import Plan
from plans.queries.plan_forecast import plan_forecast
from plans.queries.status import PlanStatus
from tests.plans.runtime.books import looking_in
from tests.support.api import pay, step

LARGE = {"id": "large", "tool": "write", "when": "args.amount > 100", "require": {"group": "finance", "quorum": 2}}
TOTAL = {"id": "total", "tool": "write", "sum": "args.amount", "when": "total > 100", "require": {}}


def credit(id, amount, **fields):
    return step(id, "write", args={"amount": amount, "to": id}, **fields)


def forecast(api, steps, **fields):
    report = api.call("agent", "POST", "/validate", {"goal": "A goal", "steps": steps, **fields})
    return {each["step"]: each for each in report["forecast"]}


def stops(api, steps, **fields):
    return [each["stops"] for each in forecast(api, steps, **fields).values()]


def test_it_says_for_whom_a_step_will_stop_and_on_what_another_may(api):
    api.apply_policy(rules=[LARGE])
    steps = [credit("small", 5), credit("large", "${facts.much}"), credit("open", "${steps.small.n}")]
    small, large, unsure = forecast(api, [*steps], facts={"much": 9000}).values()
    assert (small["stops"], large["stops"], unsure["stops"]) == ("no", "will", "may")
    assert [(each["group"], each["quorum"]) for each in large["requirements"]] == [("finance", 2)]
    assert (unsure["unknown"], unsure["requirements"][0]["group"]) == (["${steps.small.n}"], "finance")


def test_an_unknown_value_that_no_rule_reads_changes_nothing(api):
    api.apply_policy(rules=[LARGE])
    assert stops(api, [step("a"), step("w", "write", args={"amount": 5, "to": "${steps.a.who}"})]) == ["no", "no"]


def test_totals_run_through_the_plan(api):
    api.apply_policy(rules=[TOTAL])
    assert stops(api, [credit("a", 60), credit("b", 30), credit("c", 30, after=["a", "b"])]) == ["no", "no", "will"]
    # Whichever of these an agent claims last is the one that stops.
    assert stops(api, [credit("a", 60), credit("b", 30), credit("c", 30)]) == ["may", "may", "may"]
    assert stops(api, [step("a"), credit("b", "${steps.a.n}"), credit("c", 1, after=["b"])]) == ["no", "may", "may"]
    api.apply_policy(rules=[{**TOTAL, "window": "24h"}])
    assert stops(api, [credit("a", 60), credit("b", 60, after=["a"])]) == ["may", "will"]


def test_the_other_reasons_to_stop(api):
    api.apply_policy(
        tools={"note": {**looking_in("old")["pay"], "risk": "write"}, "books": looking_in("old")["books"]},
        rules=[{"id": "old", "tool": "note", "when": "context.order == 'old'", "require": {}}],
    )
    steps = {
        "will": [
            pay("high"),
            step("asked", after=[{"kind": "approval"}]),
            step("judged", checkpoint="fine"),
            step("twin", "write", after=["first"]),
        ],
        "may": [
            step("looked", "note"),
            step("other", on_failure="retry_or_alternative", alternative={"tool": "pay", "args": {"amount": 1}}),
        ],
    }
    assert stops(api, [step("first", "write"), *steps["will"], *steps["may"]]) == ["no", *["will"] * 4, "may", "may"]


def test_it_agrees_with_what_the_runtime_then_does(api):
    api.apply_policy(rules=[LARGE])
    plan = api.submit(
        [step("a"), credit("small", 5, after=["a"]), credit("large", 900, after=["a"]), credit("open", "${steps.a.n}")]
    )

    def now():
        return [each.stops for each in plan_forecast(PlanStatus(Plan.objects.get())).values()]

    assert now() == ["no", "no", "will", "may"]
    plan.run("a", {"n": 500})
    assert (now(), [gate["step_id"] for gate in plan.gates()]) == (["no", "no", "will", "will"], ["large", "open"])
    plan.run("small")
    plan.replan({"op": "replace", "step": credit("small", 6, after=["large"])})
    assert now()[1] == "will"  # it has had an effect


def predicted(plan, number=None):
    status = PlanStatus(Plan.objects.get(plan_id=plan.id), number)
    return {id: each.stops for id, each in plan_forecast(status).items()}


def test_a_replans_forecast_counts_the_calls_that_were_made(api):
    api.apply_policy(rules=[TOTAL])
    plan = api.submit([credit("first", 70), step("next", after=["first"])], "careful")
    plan.decide(plan.gate(kind="review"))
    plan.run("first")
    plan.replan(*({"op": "cancel", "id": id} for id in ("next", "first")), {"op": "insert", "step": credit("more", 60)})
    assert predicted(plan, 2) == {"more": "will"}
    plan.decide(plan.gate(kind="review"))
    assert plan.gate("more")


def test_it_knows_the_constraints_that_were_added(api):
    plan = api.submit([step("a"), credit("big", 900, after=["a"]), credit("open", "${steps.a.n}")])
    assert set(predicted(plan).values()) == {"no"}
    plan.post("/constraints", {"tool": "write", "check": "args.amount <= 500"}, 201, who="reviewer")
    assert predicted(plan) == {"a": "no", "big": "will", "open": "may"}


def test_a_value_that_is_not_known_may_make_a_repeat(api):
    same = [step("a"), step("one", "write", args={"n": 1}), step("two", "write", ["one"], args={"n": "${steps.a.n}"})]
    assert stops(api, same) == ["no", "no", "may"]
