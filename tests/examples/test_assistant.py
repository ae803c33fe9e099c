import pytest

from plangate.examples.assistant import policy_for
from plangate.examples.assistant.stories import AGENT, EXAMPLE, SLOW_TESTS, STORY
from plans.runtime.actions.apply_policy import apply_policy
from tests.examples.stage import Stage
from tests.support.pages import words

pytestmark = pytest.mark.slow


def test_the_conversation_leaves_its_plan_beside_its_work(api):
    stage = Stage(api, EXAMPLE)
    apply_policy(policy_for(AGENT).encode(), "yaml")
    run = stage.play(STORY)
    assert run.state == stage.play(STORY).state == "succeeded"
    page = words(api.signed_in("viewer").get(f"/plans/{run.id}/"))
    told = ("add a case", "Files changed 2", "Commands run 4", "HEAD:round-once", "not made 1", "needs no keys")
    assert [each for each in told if each not in page] == []


def test_a_question_is_not_asked_twice(api):
    stage = Stage(api, EXAMPLE)
    apply_policy(policy_for(AGENT).encode(), "yaml")
    run = stage.play(SLOW_TESTS)
    (gate,) = run.gates()
    run.decide(gate, allow=api.call("reviewer", "GET", f"/gates/{gate['id']}")["suggested"])
    assert list(stage.play(SLOW_TESTS).states().values()) == ["succeeded"] * 4
