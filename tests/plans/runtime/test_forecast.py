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
    assert stops(api, [credit("a", 60), credit("b", 30), credit("c", 30)]) == ["no", "no", "will"]
    assert stops(api, [step("a"), credit("b", "${steps.a.n}"), credit("c", 1, after=["b"])]) == ["no", "may", "may"]
    api.apply_policy(rules=[{**TOTAL, "window": "24h"}])
    assert stops(api, [credit("a", 60), credit("b", 60)]) == ["may", "will"]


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
            step("twin", "write"),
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
