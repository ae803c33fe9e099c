"""What a plan stores grows with what was sent, however often its steps refer to it."""

import json

import pytest

from ledger.canonical import canonical
from plans.models import IdempotencyRecord, Version
from tests.support.api import step

LONG = "x" * 100_000


def errors(api, steps, **fields):
    return {problem["code"] for problem in api.problems(steps, **fields) if problem["severity"] == "error"}


def copying(reference, count=3):
    return [step(f"s{n}", args={"n": n, "copies": [reference] * 40}) for n in range(count)]


@pytest.mark.parametrize("reference", ["${facts.text}", "Read this: ${facts.text}"])
def test_too_many_copies_of_a_fact_are_refused_at_validation(api, reference):
    assert errors(api, copying(reference), facts={"text": LONG}) == {"references_too_large"}
    assert errors(api, copying(reference, 2), facts={"text": LONG}) == set()


def test_small_references_use_no_budget(api):
    steps = [step(f"s{n}", args={"text": "${facts.text}"}) for n in range(3000)]
    assert errors(api, steps, facts={"text": "x" * 4000}) == set()


def test_too_many_copies_of_an_output_fail_at_binding(api):
    plan = api.submit([step("a"), *copying("${steps.a}")])
    plan.run("a", LONG)
    assert plan.states() == {"a": "succeeded", "s0": "ready", "s1": "ready", "s2": "failed"}
    assert "add up to more than 10 MB" in plan.step("s2")["failure"]["message"]


def test_a_large_output_can_be_passed_on_more_than_once(api):
    plan = api.submit([step("a"), *(step(f"s{n}", args={"n": n, "text": "${steps.a}"}) for n in range(4))])
    plan.run("a", LONG * 30)
    assert set(plan.states().values()) == {"succeeded", "ready"}


def test_a_replan_gives_no_budget_back(api):
    plan = api.submit(copying("${facts.text}", 2), facts={"text": LONG})
    plan.replan({"op": "set", "field": "facts", "value": {"text": LONG + "y"}})
    assert plan.failure("s0") == "binding_failed"
    assert len(canonical(Version.objects.get(number=2).diff)) < 3 * len(LONG)


def test_a_claim_is_given_again_whole_without_storing_its_inputs(api):
    plan = api.submit([step("a"), step("b", after=["a"])], constraints=["Be kind"])
    plan.run("a", LONG)
    headers = {"Authorization": f"Bearer {api.tokens['agent']}", "Content-Type": "application/json"}
    first, again = (
        api.request("POST", "/api/v1/claims", "{}", headers | {"Idempotency-Key": "k"}).json() for _ in "12"
    )
    assert (again, first["inputs"]) == (first, {"a": LONG})
    assert len(canonical(IdempotencyRecord.objects.get().body)) < 1000


def test_a_reference_reaches_into_json_that_came_as_text(api):
    text = json.dumps({"lines": [{"sku": "a"}], "total": 42.5})
    args = {"total": "${steps.a.total}", "skus": "${steps.a.lines[*].sku}", "whole": "${steps.a}"}
    plan = api.submit([step("a"), step("b", args=args), step("c", args={"n": "${steps.a.absent}"})])
    plan.run("a", text)
    assert plan.claim("b")["args"] == {"total": 42.5, "skus": ["a"], "whole": text}
    assert plan.failure("c") == "binding_failed"
