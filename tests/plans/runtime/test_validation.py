import pytest

from tests.support.api import pay, step

CHECKED = {"success_checks": [{"check": "steps.a.ok"}]}
TEXT = {"type": "object", "properties": {"total": {"type": "string"}}}


@pytest.fixture
def codes(api):
    api.apply_policy(
        tools={"wire": {"risk": "high", "capabilities": ["payments"], "cost": 4}},
        rules=[{"id": "most", "tool": "pay", "when": "args.amount > 500", "deny": "Too much"}],
        agents={"careful": {"capabilities": ["orders"]}},
        limits={"max_steps": 6, "max_depth": 3},
    )
    return lambda steps, severity="error", **fields: [
        problem["code"] for problem in api.problems(steps, **fields) if problem["severity"] == severity
    ]


@pytest.mark.parametrize(
    ("code", "steps", "fields"),
    [
        ("schema", [], {}),
        ("schema", [step("a", output_schema={"type": "text"})], {}),
        ("bad_expression", [step("a")], {"constraints": {"check": "args."}}),
        ("duplicate_id", [step("a"), step("a")], {}),
        ("unknown_reference", [step("a", after=["b"])], {}),
        ("unknown_reference", [step("a", args={"x": "${facts.order}"})], {}),
        ("unknown_reference", [step("a", assumes=["stock"])], {}),
        ("unknown_reference", [step("a", inputArtifacts=["order"])], {}),
        ("unknown_reference", [step("a", covers=["AC1"])], {}),
        ("unknown_reference", [step("b")], CHECKED),
        ("cycle", [step("a", args={"x": "${steps.a.x}"})], {}),
        ("uncovered_check", [step("a", covers="A")], {"success_checks": [{"id": "A"}, {"id": "B"}]}),
        ("unknown_tool", [step("a", "wire_v2")], {}),
        ("unknown_tool", [step("a", compensate={"tool": "gone"})], {}),
        ("capability_denied", [step("a", "wire")], {"who": "careful"}),
        ("capability_denied", [step("a", "wire", allowed_capabilities=[])], {}),
        ("capability_denied", [step("a", alternative={"tool": "wire"})], {"allowed_capabilities": []}),
        ("capability_denied", [step("a", allowed_capabilities="payments")], {"allowed_capabilities": "orders"}),
        ("bad_args", [pay("a", "${facts.n}")], {"facts": {"n": "5"}}),
        ("bad_args", [step("a"), step("b", "pay", args={"currency": "${steps.a.x}"})], {}),
        ("bad_args", [step("a"), pay("b", "about ${steps.a.x}")], {}),
        ("bad_args", [step("a", output_schema=TEXT), pay("b", "${steps.a.total}")], {}),
        ("constraint_violated", [pay("a", 9)], {"constraints": {"tool": "pay", "check": "args.amount < 9"}}),
        ("policy_denied", [pay("a", 501)], {}),
        ("too_many_steps", [step(n) for n in range(7)], {}),
        ("too_deep", [step(0), *(step(n + 1, after=[n]) for n in range(3))], {}),
        ("budget_exceeded", [step("a", "wire"), step("b", budget={"max_cost": 2})], {"budget": {"max_cost": 5}}),
    ],
)
def test_each_error(codes, code, steps, fields):
    assert codes(steps, **fields) == [code]


@pytest.mark.parametrize(
    ("code", "steps", "fields"),
    [
        ("no_success_checks", [step("a")], {}),
        ("unused_step", [step("a"), step("b"), step("c", "write")], CHECKED),
        ("undeclared_field", [step("b", output_schema=TEXT), step("a", args={"x": "${steps.b.sum}"})], CHECKED),
        ("deadline_at_risk", [step("a", estimate="2h")], {**CHECKED, "budget": {"deadline": "1h"}}),
        ("uncovered_check", [step("a", "write")], {"success_checks": {"id": "A"}}),
        ("uncovered_check", [step("a", covers="A")], {"success_checks": [{"id": "A"}, "It is polite"]}),
        ("unknown_reference", [], {**CHECKED, "open": True}),
    ],
)
def test_each_warning(codes, code, steps, fields):
    assert (codes(steps, **fields), codes(steps, "warning", **fields)) == ([], [code])


def test_what_depends_on_a_result_waits_for_bind(codes):
    constraint = {"tool": "pay", "check": "args.amount < 9"}
    assert codes([step("a"), pay("b", "${steps.a.n}")], constraints=constraint) == []


def test_decimal_costs_add_up(codes):
    steps = [step("a", budget={"max_cost": 0.1}), step("b", budget={"max_cost": 0.2})]
    assert codes(steps, budget={"max_cost": 0.3}) == []


def test_a_layer_reports_all_its_problems_with_their_lines(api):
    text = b"goal: G\nsteps:\n- {id: a, dependsOn: b}\n- {id: b, dependsOn: a}\n- id: c\n  dependsOn: [a, z]\n"
    report = api.call("agent", "POST", "/validate", text, headers={"Content-Type": "application/yaml"})
    errors = {p["code"]: p for p in report["problems"] if p["severity"] == "error"}
    assert "a → b → a" in errors["cycle"]["message"]
    assert [errors["unknown_reference"][key] for key in ("path", "step", "line")] == ["steps[2].depends_on[1]", "c", 6]


def test_a_step_with_no_estimate_takes_its_tools_median(api):
    for seconds in (10, 20, 90):
        plan = api.submit([step("a")])
        claim = plan.claim()
        api.wait(seconds)
        plan.finish(claim)
    steps = [step("slow"), step("quick", estimate=5), step("end", after=["slow", "quick"], estimate=1)]
    path = api.call("agent", "POST", "/validate", {"goal": "A goal", "steps": steps})["critical_path"]
    assert (path["steps"], path["seconds"]) == (["slow", "end"], pytest.approx(21, abs=5))
