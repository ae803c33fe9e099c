"""Answers that are a step's output: to a question with a form, and about a call in doubt."""

import pytest

from tests.support.api import step

SIZE = {"type": "object", "required": ["size"], "properties": {"size": {"enum": ["S", "M"]}}}


@pytest.fixture
def plan(api):
    return api.submit([step("a", "write"), step("b", args={"got": "${steps.a.size}"})])


def test_an_answer_that_fits_lets_the_plan_go_on(plan):
    plan.fail(plan.claim("a"), "escalate", message="Which size?", answer_schema=SIZE)
    gate = plan.gate("a", "question")
    assert gate["answer_schema"] == gate["preview"]["answer_schema"] == SIZE
    assert plan.decide(gate, output={"size": "XL"}, status=422)["code"] == "bad_output"
    plan.decide(gate, output={"size": "M"}, comment="")
    assert (plan.claim("b")["args"], plan.triggers(), plan.get()["effects"]) == ({"got": "M"}, [], [])


def test_choices_are_a_form_and_words_still_go_to_the_planner(plan):
    plan.fail(plan.claim("a"), "escalate", choices=["Post", "Courier"])
    gate = plan.gate("a", "question")
    assert gate["answer_schema"] == {"enum": ["Post", "Courier"]}
    plan.decide(gate, comment="Neither: they will collect it")
    assert "they will collect it" in plan.triggers()[0]["evidence"]


@pytest.mark.parametrize("fields", [{}, {"answer_schema": {"type": "nonesuch"}}])
def test_a_question_with_no_usable_form_takes_no_output(plan, fields):
    plan.fail(plan.claim("a"), "escalate", **fields)
    assert plan.decide(plan.gate("a", "question"), output={"size": "M"}, status=422)["code"] == "bad_decision"


def test_a_doubt_names_what_later_steps_need_and_stays_open_for_it(plan):
    plan.fail(plan.claim("a"), "unknown")
    gate = plan.gate("a", "in_doubt")
    assert gate["answer_schema"]["required"] == ["size"]
    assert "size" in plan.decide(gate, output={"sise": "M"}, status=422)["message"]
    plan.decide(gate, output={"size": "M"})
    assert plan.claim("b")["args"] == {"got": "M"}
