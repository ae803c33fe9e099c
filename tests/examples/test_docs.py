"""The examples in the pages on plans, policies and replanning, and whether the references leave anything out."""

import json
import re

import pytest

from plangate import tools
from plans.core.base.parsing import read
from plans.core.cel import expressions
from plans.core.plan import document, rules
from plans.core.plan.diff import FATES
from plans.core.policy import document as policy
from plans.models import Gate, Plan, Step, Trigger
from plans.runtime.actions.apply_policy import apply_policy
from plans.tools import python
from tests.support.api import PlanDriver
from tests.support.docs import blocks, page


def keys(*shapes):
    return [name for shape in shapes for name in shape.model_fields]


@pytest.fixture
def submit(api):
    """Submits one of the guide's plans under the guide's policy, with the agent standing in for the tools."""
    office = read(blocks("guides/writing-a-policy", "yaml")[0].encode())
    policy.Policy.parse(office)
    tools = {name: tool | {"run": None, "context": None} for name, tool in office["tools"].items()}
    apply_policy(json.dumps({"review": "never", "tools": tools}).encode())

    def submit(number):
        plan = read(blocks("guides/writing-plans", "yaml")[number].encode())
        return PlanDriver(api, api.call("agent", "POST", "/plans", plan, 201)["plan_id"], "agent")

    return submit


def test_the_guides_plans_are_valid_under_the_guides_policy(api):
    apply_policy(blocks("guides/writing-a-policy", "yaml")[0].encode())
    reports = [
        api.call("agent", "POST", "/validate", read(text.encode()))
        for text in blocks("guides/writing-plans", "yaml")[:3]
    ]
    assert [[problem["code"] for problem in report["problems"]] for report in reports] == [
        ["no_success_checks"],
        [],
        [],
    ]


def test_the_branching_plan_skips_the_payment_and_goes_on(submit):
    plan = submit(2)
    plan.run("invoice", {"due": 0})
    plan.run("close", {"status": "posted"})
    assert (plan.state, plan.states()["pay"]) == ("succeeded", "skipped")


def test_the_replan_has_the_scope_and_the_diff_that_the_guide_gives(submit):
    plan = submit(1)
    plan.run("invoice", {"due": 120, "goods_received": True})
    trigger = plan.post("/triggers", json.loads(blocks("guides/writing-plans", "json")[0]), 201)
    assert trigger["scope"] == ["pay", "draft", "note"]
    proposal = read(blocks("guides/writing-plans", "yaml")[3].encode()) | {"resolves": [trigger["id"]]}
    diff = plan.post("/versions", proposal, 201)["diff"]
    table = {
        cells[1].strip(" `"): cells[3]
        for line in page("guides/writing-plans").splitlines()
        if (cells := line.split("|"))[4:]
    }
    assert {fate: diff[fate] for fate in FATES} == {fate: re.findall(r"`(\w+)`", table[fate]) for fate in FATES}


def test_the_deny_rule_keeps_to_one_site(api):
    apply_policy(next(block for block in blocks("reference/policy", "yaml") if "fetch_page" in block).encode())

    def codes(url):
        problems = api.problems([{"id": "fetch", "tool": "fetch_page", "args": {"url": url}}])
        return [problem["code"] for problem in problems if problem["severity"] == "error"]

    assert codes("https://docs.example.com/start") == []
    assert codes("https://docs.example.com.example.org/") == ["policy_denied"]


def test_the_python_tool_pays_once(tmp_path, monkeypatch):
    (tmp_path / "documented_tool.py").write_text(blocks("reference/policy", "python")[0])
    monkeypatch.syspath_prepend(tmp_path)
    results = [python.call("documented_tool:pay_invoice", {"number": "7", "amount": 5}, key) for key in "aab"]
    assert [result.receipt["payment"] for result in results] == [1, 1, 2]


@pytest.mark.parametrize("expression", blocks("reference/plan", "cel")[0].splitlines())
def test_each_expression_is_true(expression):
    assert expressions.evaluate([expressions.require_compiles(expression, frozenset())], {}) == [True]


PLAN_SHAPES = document.Document, document.StepSpec, document.Dependency, document.Checkpoint, document.Choice
POLICY_SHAPES = policy.Policy, policy.Tool, policy.PolicyRule, policy.Require, policy.Escalation, policy.Limits
WORDS = {
    "reference/plan": [
        *keys(*PLAN_SHAPES, document.Budget, document.StepBudget, rules.Constraint),
        *Step.State.values,
        *Plan.State.values,
    ],
    "reference/policy": [
        *keys(*POLICY_SHAPES, policy.Agent, policy.Run, policy.Http),
        *Gate.Kind.values,
        *Gate.State.values,
        *tools.__all__,
    ],
    "guides/writing-plans": Trigger.Reason.values,
}


@pytest.mark.parametrize("name", WORDS)
def test_no_key_or_state_is_left_out(name):
    assert [word for word in WORDS[name] if not re.search(rf"`{word}\b", page(name))] == []


@pytest.mark.parametrize("name", ["reference/policy#Teams", "guides/writing-a-policy#Test it with examples"])
def test_the_policies_of_these_pages_apply(api, name):
    (text,) = blocks(name, "yaml")
    assert apply_policy(text.encode()).text == text
