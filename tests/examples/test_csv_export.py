import subprocess
import sys

import pytest

from plangate.examples.csv_export import stories, tools
from plangate.tools import BusinessError
from tests.examples.stage import Stage

pytestmark = pytest.mark.slow

FIRST_SIX = ["S1", "S2", "S3", "S4", "S5", "S6"]


@pytest.fixture
def play(api, home):
    return Stage(api, stories.EXAMPLE).play


def costs(plan):
    ended = (event for event in plan.events() if event["type"] in ("attempt.succeeded", "attempt.failed"))
    return [(event["step"], event["data"]["cost"]) for event in ended]


def spent(plan):
    return sum(cost for _, cost in costs(plan))


def click_the_button(home, project):
    command = [sys.executable, "-c", "import sys, export_button; sys.stdout.buffer.write(export_button.click())"]
    return subprocess.run(command, cwd=home / "examples" / "csv_export" / project, capture_output=True)


def test_a_fixed_plan_stops_with_three_quarters_done(play, home):
    plan = play(stories.FIXED)
    assert plan.state == "needs_replan"
    assert plan.states() == {**dict.fromkeys(FIRST_SIX, "succeeded"), "S7": "failed", "S8": "blocked"}
    assert len(plan.events("step.succeeded")) / len(plan.states()) == 0.75
    assert spent(plan) == 27
    (checkpoint,) = plan.events("checkpoint.failed")
    assert checkpoint["data"]["issues"][0]["observed"]["output.failed"] == ["test_button"]
    assert b"no attribute 'to_csv'" in click_the_button(home, plan.id).stderr


def test_a_replan_keeps_six_steps_and_finishes_for_39(play, home):
    plan = play(stories.REPLANNING)
    assert plan.state == "succeeded"
    diff = plan.events("version.published")[1]["data"]["diff"]
    assert (diff["kept"], diff["added"], diff["removed"]) == (FIRST_SIX, ["R1", "R2", "R3"], ["S7"])
    assert dict(costs(plan)) == dict(S1=2, S2=3, S3=3, S4=4, S5=6, S6=5, S7=4, R1=3, R2=5, R3=3, S8=1)  # noqa: C408
    assert spent(plan) == 39
    assert click_the_button(home, plan.id).stdout.decode("utf-8-sig").splitlines() == [
        "title,due,done",
        "Water the plants,2030-03-04,True",
        '"Buy milk, eggs and ""good"" crème fraîche",2030-03-05,False',
    ]


def test_one_step_at_a_time_spends_all_40_before_acceptance(play):
    plan = play(stories.STEPWISE)
    assert plan.state == "cancelled"
    assert [step for step, _ in costs(plan)] == ["S0", *FIRST_SIX, "S7", "R1", "R2", "R3"]
    assert [cost for _, cost in costs(plan)] == [3, 2, 3, 3, 4, 6, 5, 4, 2, 5, 3]
    assert spent(plan) == 40
    (refusal,) = plan.events("version.refused")
    assert [problem["code"] for problem in refusal["data"]["problems"]] == ["budget_exceeded"]
    assert {event["data"]["kind"] for event in plan.events("version.proposed")[1:]} == {"addition"}


@pytest.mark.parametrize("story", [stories.FIXED_IN_AGREEMENT, stories.REPLANNING_IN_AGREEMENT])
def test_without_the_disagreement_both_succeed_for_28(play, story):
    plan = play(story)
    assert (plan.state, plan.get()["version"], spent(plan)) == ("succeeded", 1, 28)


def test_a_plan_can_neither_choose_the_folder_nor_put_code_in_a_name(home):
    with pytest.raises(BusinessError, match="not a project's name"):
        tools.inspect_project("../elsewhere")
    with pytest.raises(BusinessError, match="not a function's name"):
        tools.write_button("todo", "to_csv(); print", {"html": ""})
