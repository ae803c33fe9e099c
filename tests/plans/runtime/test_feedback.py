"""What people say reaches the agent, in one answer."""

import pytest

from audit.purge import purge
from plans.models import Feedback, Plan
from tests.support.api import PlanDriver, step
from tests.support.hooks import Conversation


def comment(plan, text, step_id=None):
    body = {"text": text, "step_id": step_id}
    plan.post(f"/versions/{plan.get()['version']}/comments", body, 201, "reviewer")


def said(answer):
    return [each["text"] for each in answer.get("feedback", [])]


@pytest.fixture
def run(api):
    return PlanDriver(api, "ticket", "agent")


def ask(run, call_id, tool="read", status=200, **args):
    body = {"plan_id": run.id, "call_id": call_id, "tool": tool, "args": args}
    return run.api.call("agent", "POST", "/calls", body, status)


@pytest.fixture
def talk(api):
    tools = {"Bash": {"risk": "high"}, "Read": {"risk": "read"}}
    api.apply_policy(tools=tools | {"ExitPlanMode": {"risk": "high", "formats": {"plan": "markdown"}}})
    return Conversation(api)


def test_one_call_carries_it_and_has_it_again_if_its_answer_is_lost(run):
    first = ask(run, "1", order=7)
    comment(run, "That is the old order", first["step_id"])
    comment(run, "Be brief")
    run.post("/constraints", {"text": "The agent's own"}, 201)
    added = run.post("/constraints", {"text": "Refund no shipping"}, 201, "reviewer")
    waiting = ask(run, "2", "pay", amount=5)
    assert said(waiting) == [
        'reviewer commented on your call read({"order":7}): That is the old order',
        "reviewer commented on your work: Be brief",
        "reviewer added a constraint, which your work must keep to from now on: Refund no shipping",
    ]
    assert said(ask(run, "3")) == []
    run.decide(waiting["gate"])
    assert said(ask(run, "2", "pay", amount=5)) == said(waiting)
    run.post(f"/constraints/{added['id']}/lift", {}, who="reviewer")
    assert said(ask(run, "4")) == ["reviewer lifted this constraint, so it no longer holds: Refund no shipping"]
    assert len(said(run.get())) == 4


def test_a_cancels_reason_is_in_each_refusal_until_a_purge(run):
    ask(run, "1", "pay", amount=5)
    run.post("/cancel", {"reason": "Already refunded"}, who="reviewer")
    for answer in (ask(run, "1", "pay", amount=5), ask(run, "2", status=409)):
        assert answer["message"].endswith("reviewer cancelled the run: Already refunded")
        assert said(answer) == []
    purge(Plan.objects.get())
    assert not Feedback.objects.exists()


def test_a_comment_on_a_step_waits_for_its_claim_and_a_delegate_hears_no_other(api):
    api.apply_policy(agents={"agent": {"delegates_to": ["careful"]}})
    plan = api.submit([step("a"), step("b"), {"id": "c", "objective": "Help", "delegate": "careful"}])
    for text, step_id in (("On all", None), ("On b", "b"), ("On c", "c")):
        comment(plan, text, step_id)
    assert said(api.call("careful", "POST", "/claims", {"delegated": True})) == [
        "reviewer commented on the step 'c': On c"
    ]
    assert said(plan.claim("a")) == ["reviewer commented on version 1 of the plan: On all"]
    assert said(plan.claim("b")) == ["reviewer commented on the step 'b': On b"]


@pytest.mark.parametrize(
    "event",
    [
        lambda talk: talk.hook("UserPromptSubmit", prompt="Go on")["additionalContext"],
        lambda talk: talk.ask("Read", {})["additionalContext"],
        lambda talk: talk.report()["additionalContext"],
        lambda talk: talk.bash("make")["permissionDecisionReason"],
        lambda talk: talk.propose("One")["message"],
    ],
)
def test_an_assistant_hears_at_its_next_event_and_its_sub_agent_does_not(talk, event):
    talk.ask("Read", {})
    comment(talk, "Leave billing alone")
    assert talk.ask("Read", {}, agent_id="a1") == {}
    assert event(talk).endswith("In Plangate, reviewer commented on your work: Leave billing alone")
    assert talk.ask("Read", {}) == {}


@pytest.mark.parametrize("next_plan", ["Delete the tests", "Another plan"])
def test_comments_on_passages_that_came_after_the_wait_are_heard_once(api, talk, next_plan):
    talk.propose("Delete the tests")
    gate = talk.open_gate()
    api.call("reviewer", "POST", f"/gates/{gate['id']}/comments", {"first_line": 1, "text": "Keep them"}, 201)
    talk.decide(gate, "reject", comment="")
    assert talk.propose(next_plan)["message"].count("> Delete the tests\nreviewer: Keep them") == 1
    assert talk.ask("Read", {}) == {}


def test_an_assistant_hears_why_its_run_was_cancelled(talk):
    talk.post("/cancel", {"reason": "Wrong repository"}, who="reviewer")
    assert "reviewer cancelled the run: Wrong repository" in talk.bash("ls")["permissionDecisionReason"]


def test_an_assistant_is_not_told_of_an_approval_that_lapsed(api, talk):
    talk.bash("make")
    talk.decide(talk.open_gate(), comment="From one who left")
    api.call("admin", "PATCH", "/users/reviewer", {"active": False})
    talk.decide(talk.open_gate(), who="finance-1", comment="")
    assert talk.bash("make")["additionalContext"] == "Approved in Plangate by finance-1."
