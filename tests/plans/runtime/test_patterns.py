"""One entry of the policy for many tools."""

import pytest

from plans.core.base.problems import InvalidDocument
from plans.core.policy.loading import load_policy
from tests.support.api import policy_text, step

FILES = {
    "files.*": {"risk": "write", "capabilities": ["disk"]},
    "files.read*": {"risk": "read"},
    "files.read_keys": {"risk": "high"},
    "odd[?]*": {"risk": "read"},
}


def policy(**fields):
    return load_policy(policy_text(**{"tools": FILES, **fields}).encode())


def test_an_exact_name_wins_and_then_the_longest_pattern():
    risks = {"files.move": "write", "files.read_text": "read", "files.read_keys": "high", "odd[?]1": "read"}
    assert {name: policy().tool(name).risk for name in risks} == risks
    assert [name for name in ("filesXmove", "Files.move", "odd?", "my.files.move") if policy().knows(name)] == []


@pytest.mark.parametrize(("named", "covered"), [("files.*", 3), ("files.read*", 2), ("files.move", 1), ("files.m*", 1)])
def test_a_rule_names_a_pattern_or_any_tool_that_one_covers(named, covered):
    ruled = policy(rules=[{"id": "ask", "tool": named, "require": {}}])
    names = ("files.move", "files.read_text", "files.read_keys", "pay")
    assert sum(bool(ruled.rules_for(name, ["agent"])) for name in names) == covered


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"rules": [{"id": "ask", "tool": "file.*", "require": {}}]}, "not among the tools"),
        ({"tools": {"files.*": {"risk": "read", "run": {"python": "a:b"}}}}, "cannot have a `run`"),
    ],
)
def test_a_pattern_that_leads_nowhere_is_refused(fields, cause):
    with pytest.raises(InvalidDocument, match=cause):
        policy(**fields)


@pytest.mark.parametrize(("about", "is_free"), [({"tool": "files.*"}, False), ({"capability": "disk"}, True)])
def test_a_total_counts_every_tool_that_its_rule_covers(api, about, is_free):
    api.apply_policy(tools=FILES, rules=[{"id": "size", **about, "sum": "args.n", "when": "total > 10", "require": {}}])
    names = ["files.move", "files.read_text", "files.copy", "files.link"]
    plan = api.submit([step(n, name, args={"n": 4}) for n, name in enumerate(names)])
    plan.run("0")
    plan.run("1")
    assert (plan.claim("2") is not None, plan.claim("3")) == (is_free, None)


def test_a_constraint_on_a_pattern_holds_for_the_tools_that_it_covers(api):
    api.apply_policy(tools=FILES)
    plan = api.submit([step("a", "files.move", args={"n": 4})])
    plan.post("/constraints", {"tool": "files.*", "check": "args.n < 3"}, 201)
    assert plan.failure("a") == "constraint_violated"
