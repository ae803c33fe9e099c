import json

import pytest

from plans.core.base import sandbox
from plans.core.base.problems import InvalidDocument
from plans.core.cel import compiling
from plans.core.evaluation import validation
from plans.core.plan.document import Document
from plans.core.plan.graph import Graph
from plans.core.plan.patch import Proposal
from plans.core.plan.rules import AddedConstraint
from plans.core.policy.document import Policy
from plans.core.policy.loading import load_policy

SWELLING = "[1]" + ".map(a,{a:a})" * 24 + " == []"


def document(*checks, **fields):
    steps = [{"id": f"s{n}", "preconditions": [{"check": check}], **fields} for n, check in enumerate(checks)]
    return {"goal": "A goal", "steps": steps}


def policy(check):
    return {"rules": [{"id": "r", "when": check, "deny": "No"}]}


def refusal(action, *args):
    with pytest.raises(InvalidDocument) as refused:
        action(*args)
    return refused.value.problems


@pytest.mark.parametrize(
    ("check", "hint"),
    [
        ('duration("7d") > duration("1s")', "168h"),
        ('timestamp(args.at) > timestamp("2030-01-01")', "offset"),
        ('args.all(a, a.matches("^(?!x)"))', "lookahead"),
        ('{"k": [timestamp(args.at).getHours("Mars/Olympus")]}.k == [1]', "time zone"),
        ('int("ten") > 1', "int()"),
    ],
)
def test_a_literal_that_can_never_work_is_reported(check, hint):
    (problem,) = refusal(validation.parse_document, document("true", check), Policy())
    assert (problem.code, problem.step) == ("bad_expression", "s1")
    assert hint in problem.message


def test_a_literal_that_works_and_text_that_only_looks_like_one_pass():
    check = """timestamp(args.at).getHours("+02:00") > int("1") && args.a.matches("^a") && args.b == 'duration("7d")'"""
    assert validation.parse_document(document(check), Policy()).steps


def test_whatever_is_new_is_compiled_and_whatever_is_stored_opens():
    check = 'duration("7d") > duration("1s")'
    base, proposal = Document.parse(document(check)), {"base_version": 1, "why": "Because"}
    assert Policy.parse(policy(check)).rules
    setting = Proposal.parse({**proposal, "patch": [{"op": "set", "field": "constraints", "value": {"check": check}}]})
    for action, given in (
        (load_policy, json.dumps(policy(check)).encode()),
        (AddedConstraint.parse, {"check": check}),
        (Proposal.parse, {**proposal, "plan": document(check)}),
        (setting.document, base),
    ):
        assert [problem.code for problem in refusal(action, given)] == ["bad_expression"]


def test_an_expression_that_swells_is_named():
    (problem,) = refusal(validation.parse_document, document("true", SWELLING), Policy())
    assert (problem.step, "too costly" in problem.message) == ("s1", True)


def test_a_document_has_one_budget(monkeypatch):
    monkeypatch.setattr(compiling, "VALIDATION_SECONDS", 0.2)
    checks = ["[1]" + ".map(a,{a:a})" * 11 + f" == [{n}]" for n in range(1000)]
    assert [problem.code for problem in refusal(validation.parse_document, document(*checks), Policy())] == [
        "too_costly"
    ]


def test_schemas_past_the_budget_are_refused_and_rules_wait_for_binding():
    graph = Graph(Document.parse(document("true", "true", output_schema={}) | {"constraints": {"check": "false"}}))
    spent = validation.Situation(Policy(), budget=sandbox.Budget(0))
    assert [problem.code for problem in refusal(validation.check_graph, graph, spent)] == ["too_costly"]
    assert [problem.code for problem in validation.check_run(graph, spent, [])] == ["rules_untested"]


def test_a_run_counts_against_every_budget_around_it():
    outer, inner = sandbox.Budget(0.1), sandbox.Budget(10)
    with outer.applied(), inner.applied(), pytest.raises(sandbox.BudgetSpent):
        sandbox.run(sum, range(10**12))
    assert outer.left <= 0 < inner.left < 10
    assert sandbox.run(sum, range(3)) == 3
