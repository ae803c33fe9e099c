from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from plangate.examples.csv_export import stories
from tests.examples.stage import Stage
from tests.ledger.support import paid_plan
from tests.support.api import pay, step


def figures(api, query="", who="viewer"):
    return api.call(who, "GET", f"/insights?{query}")["figures"]


def fraction(figure):
    return figure["part"], figure["whole"]


def counts(figure):
    return {label: amount["value"] for label, amount in figure["by_label"].items()}


@pytest.mark.slow
def test_the_three_runs_of_the_csv_export(api, tmp_path, monkeypatch):
    """What is expected is worked out from the plans as the API gives them, and from the example's known costs."""
    monkeypatch.setenv("PLANGATE_HOME", str(tmp_path))
    stage = Stage(api, stories.EXAMPLE)
    plans = fixed, replanning, stepwise = [stage.play(s) for s in (stories.FIXED, stories.REPLANNING, stories.STEPWISE)]
    got = figures(api)

    assert [list(plan.states().values()).count("succeeded") for plan in plans] == [6, 10, 9]
    assert fraction(got["completion"]) == (6 + 10 + 9, 8 + 10 + 9)
    assert fraction(got["success"]) == fraction(got["recovery"]) == (1, 3)
    assert fraction(got["steps"]) == (25, 25 + 4)  # S7 fails in each, and S0 in the last
    assert fraction(got["violations"]) == (0, 29)
    assert fraction(got["misses"]) == (0, sum(len(plan.events("checkpoint.passed")) for plan in plans))
    versions = sum(plan.get()["latest_version"] for plan in plans)
    assert fraction(got["valid"]) == (versions, versions + 1)
    assert counts(got["problems"]) == {"budget_exceeded": 1}
    assert counts(got["replans"]) == {"contract_failed": 2, "step_failed": 1}
    assert fraction(got["kept"]) == (6 + 6, 6 + 6)
    assert fraction(got["cost"]) == (39, 28)

    start, end = (
        datetime.fromisoformat(replanning.events(t)[0]["at"]) for t in ("version.published", "plan.succeeded")
    )
    estimate = replanning.get("/diff?from=1&to=2")["before"]["critical_path"]["seconds"]
    assert fraction(got["time"]) == pytest.approx(((end - start).total_seconds(), estimate))
    gates = [gate for plan in plans for gate in plan.gates("approved")]
    waits = [datetime.fromisoformat(g["decisions"][-1]["at"]) - datetime.fromisoformat(g["opened_at"]) for g in gates]
    assert fraction(got["waiting"]) == pytest.approx((sum(waits, timedelta()).total_seconds(), len(gates)), abs=0.05)
    shares = api.call("viewer", "GET", "/insights/success/plans")["items"]
    assert {share["plan_id"]: share["part"] for share in shares} == {fixed.id: 0, replanning.id: 1, stepwise.id: 0}


def test_a_rate_with_nothing_to_count_is_not_defined(api):
    api.submit([step("a")])
    defined = {name: f["value"] for name, f in figures(api).items() if f["kind"] != "count" and f["value"] is not None}
    assert defined == {"valid": 1}


def test_steps_done_is_not_goal_met(api):
    api.submit([step("a")], success_checks=[{"check": "steps.a.ok"}]).run("a", {"ok": False})
    assert (figures(api)["completion"]["value"], figures(api)["success"]["value"]) == (1, 0)


def test_misses_violations_and_lost_work(api):
    checked = {"checkpoint": {"rules": [{"check": "output.n > 0"}]}}
    steps = [step("a", **checked), step("b", **checked), pay("p", "${steps.a.n}"), step("c")]
    plan = api.submit(steps, constraints=[{"tool": "pay", "check": "args.amount < 10"}])
    plan.run("b", {"n": 1})
    plan.run("a", {"n": 50})
    for _ in range(2):
        plan.post("/triggers", {"reason": "stale_input", "evidence": "Old", "steps": ["a"]}, 201)
    plan.replan()
    plan.replan({"op": "cancel", "id": "c"})
    got = figures(api)
    assert [fraction(got[name]) for name in ("misses", "violations", "kept")] == [(1, 2), (1, 3), (1 + 1, 2 + 1)]
    assert counts(got["replans"]) == {"contract_failed": 1, "stale_input": 1, "no_trigger": 1}


def test_decisions_by_tool_and_rule_and_the_wait_for_them(api):
    rule = {"id": "large", "tool": "pay", "when": "args.amount > 50", "require": {"group": "finance"}}
    api.apply_policy(rules=[rule])
    plan = api.submit([pay("a", 60), pay("b", 70), pay("undecided", 80)])
    api.wait(600)
    plan.decide(plan.edit(plan.gate("a"), {"amount": 40}, "finance-1"))
    plan.decide(plan.gate("b"), "reject", "finance-1")
    got = figures(api)
    verdicts = ("approved", "rejected", "edited")
    assert [counts(got[f"tool_{verdict}"]) for verdict in verdicts] == [{"pay": 1}] * 3
    assert [counts(got[f"rule_{verdict}"]) for verdict in verdicts] == [{"": 1}, {"large": 1}, {"large": 1}]
    assert (got["waiting"]["part"] // 600, got["waiting"]["whole"]) == (2, 3)
    assert (fraction(got["valid"]), counts(got["replans"])) == ((1, 1), {})


def test_figures_are_by_period_and_agent_and_an_agent_gets_its_own(api):
    checked = {"success_checks": [{"check": "true"}]}
    paid_plan(api, **checked)
    api.call("agent", "POST", "/plans", {"goal": "A loop", "steps": [step("a", after=["a"])]}, 422)
    api.wait(2 * 86400)
    paid_plan(api, who="careful", **checked)
    today = timezone.now().date()
    assert (fraction(figures(api)["valid"]), counts(figures(api)["problems"])) == ((2, 3), {"cycle": 1})
    assert figures(api, f"since={today}") == figures(api, "agent=careful") == figures(api, who="careful")
    assert fraction(figures(api, f"until={today - timedelta(1)}")["valid"]) == (1, 2)
    assert fraction(figures(api, "agent=agent", "careful")["valid"]) == (0, 0)
    assert len(api.call("careful", "GET", "/insights/success/plans")["items"]) == 1
    assert [span["success"]["value"] for span in api.call("viewer", "GET", "/insights")["trend"]] == [1, None, 1]
    api.call("viewer", "GET", "/insights/nothing/plans", status=404)
