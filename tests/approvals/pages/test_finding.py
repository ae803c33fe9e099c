"""Search finds what a page shows, and New reads what was pasted as what it is."""

import pytest

from plans.models import Plan
from tests.support.api import pay
from tests.support.pages import words

PLAN = "goal: Tidy up\nsteps:\n  - id: a\n    tool: think\n    objective: Think\n"


@pytest.mark.parametrize("word", ["$1,240.50", "1240.5", "acme", "AGENT"])
@pytest.mark.parametrize("address", ["/", "/plans/"])
def test_search_finds_amounts_arguments_and_names(api, address, word):
    step = pay("p", 1240.5)
    step["args"]["to"] = "Acme Ltd"
    plan, browser = api.submit([step]), api.signed_in("admin")
    assert plan.id in browser.get(address, {"q": word, "tab": "open"}).text
    assert plan.id not in browser.get(address, {"q": f"{word} absent", "tab": "open"}).text


def test_a_plan_is_found_by_an_objective(api):
    plan = api.submit([pay("p", 5) | {"objective": "Replace the kettle"}])
    assert plan.id in api.signed_in("admin").get("/plans/", {"q": "KETTLE"}).text


def test_a_lone_call_is_found_by_its_title(api):
    answer = api.call("agent", "POST", "/calls", {"tool": "pay", "call_id": "c", "args": {"amount": 77123}})
    assert answer["plan_id"] in api.signed_in("admin").get("/plans/", {"q": "77,123"}).text


def test_audit_takes_a_name_in_any_case(api):
    plan = api.submit([pay("p", 5)])
    plan.decide(plan.gate("p"))
    assert plan.id in api.signed_in("admin").get("/audit/", {"person": "Reviewer", "agent": "AGENT"}).text


@pytest.mark.parametrize(
    "text",
    [
        PLAN,
        f"# My plan\n{PLAN}",
        f"Here is the plan:\n\n```yaml\n{PLAN}```\n\nShall I go on?",
        f"# Plan\n\n1. Think\n\n~~~\n{PLAN}~~~\n",
    ],
)
def test_a_plan_document_is_one_wherever_it_stands(api, text):
    assert api.signed_in("reviewer").post("/new/", {"document": text}).status_code == 302
    assert Plan.objects.get().steps.get().step_id == "a"


@pytest.mark.parametrize("text", ["First we tidy up, and then we rest.", "# Plan\n\ngoal: tidy up\n\n- first this"])
def test_the_person_chooses_where_it_could_be_either(api, text):
    browser = api.signed_in("reviewer")
    answer = browser.post("/new/", {"document": text})
    assert ("Is this steps to run, or a text to review?" in words(answer), Plan.objects.exists()) == (True, False)
    assert browser.post("/new/", {"document": text, "format": "document"}).status_code == 422
    assert browser.post("/new/", {"document": text, "format": "markdown"}).url.startswith("/gates/")
