"""The hooks' routes. `tests/assistants` drives the real programs."""

import json

import pytest

from audit.purge import purge
from ledger.canonical import digest
from plans.models import Attempt, Plan
from plans.runtime.actions import request_call
from tests.support.hooks import STOPPED, Conversation

TOOLS = {
    "Bash": {"risk": "write", "repeatable": True},
    "Read": {"risk": "read"},
    "Grep": {"risk": "read", "keep_output": True},
    "Login": {"risk": "high", "secret": ["password"]},
    "ExitPlanMode": {"risk": "high"},
}
PUSH = {"id": "push", "tool": "Bash", "when": 'args.command.contains("push")', "require": {}}


@pytest.fixture
def talk(api):
    api.apply_policy(tools=TOOLS, rules=[PUSH])
    return Conversation(api)


def record(talk):
    return json.dumps(talk.events())


def test_the_first_prompt_is_the_goal_and_a_free_call_gets_no_decision(talk):
    talk.hook("UserPromptSubmit", prompt="And the tests")
    assert talk.ask("Bash", {"command": "ls", "description": "Look around"}, agent_id="a1", agent_type="Explore") == {}
    talk.report(tool_response={"stdout": "app.py"})
    (made,) = talk.get("/versions/2")["document"]["steps"]
    assert (made["args"], made["objective"], made["metadata"]["sub_agent"]) == (
        {"command": "ls"},
        "Look around",
        "Explore",
    )
    assert (talk.get()["goal"], talk.steps()[0]["state"]) == ("Fix the discount", "succeeded")


@pytest.mark.parametrize(
    ("assistant", "turn", "role"), [("claude-code", "prompt_id", "other"), ("codex", "turn_id", "user")]
)
def test_prompts_and_last_words_are_the_conversation(api, talk, assistant, turn, role):
    talk = Conversation(api, assistant=assistant)
    assert talk.hook("Stop", last_assistant_message="Shall I push?") == talk.hook("Stop") == {}
    for id in "aab":  # the first is sent twice
        talk.hook("UserPromptSubmit", prompt="Yes", **{turn: id})
    talk.hook("UserPromptSubmit", prompt="Look around", agent_id="a1")
    assert [(each["role"], each["text"]) for each in talk.get("/messages")["items"]] == [
        (role, "Fix the discount"),
        ("assistant", "Shall I push?"),
        *[(role, "Yes")] * 2,
        ("other", "Look around"),
    ]


def test_the_model_is_told_what_to_read_first(api, talk):
    lookup = {"found": {"tool": "Grep", "args": {"pattern": "${args.name}"}}}
    api.apply_policy(tools=TOOLS | {"Rename": {"risk": "write", "context": lookup}})
    assert "Grep" in talk.ask("Rename", {"name": "total"})["permissionDecisionReason"]
    talk.ask("Grep", {"pattern": "total"})
    talk.report(tool_response="prices.py")
    assert talk.ask("Rename", {"name": "total"}) == {}


def test_only_an_agents_token_will_do_and_each_agent_has_its_own_run(api, talk):
    body = {"session_id": talk.session, "hook_event_name": "UserPromptSubmit", "prompt": "Mine"}
    for person in ("viewer", "reviewer", "admin"):
        api.call(person, "POST", "/hooks/claude-code", body, 403)
    api.call("careful", "POST", "/hooks/claude-code", body)
    assert sorted(Plan.objects.values_list("owner__name", "goal")) == [
        ("agent", "Fix the discount"),
        ("careful", "Mine"),
    ]


def test_a_call_that_nobody_decided_picks_up_its_gate_and_the_edit_reaches_the_model(talk):
    refused = talk.ask("Bash", {"command": "git push", "description": "Push"})
    gate = talk.open_gate()
    assert (refused["permissionDecision"], gate["url"] in refused["permissionDecisionReason"]) == ("deny", True)
    talk.hook("PostToolBatch", tool_calls=[talk.last])
    talk.decide(talk.edit(gate, {"command": "git push origin fix"}), comment="Only this branch")
    answer = talk.ask("Bash", {"command": "git push", "description": "Push, again"})
    assert answer["permissionDecision"] == "allow"
    assert answer["updatedInput"] == {"command": "git push origin fix", "description": "Push, again"}
    assert all(words in answer["additionalContext"] for words in ("origin fix", "Agreed by phone", "Only this branch"))
    assert talk.hook("PreToolUse", **talk.last)["permissionDecision"] == "deny"
    assert talk.bash("git push")["permissionDecision"] == "deny"


def test_a_rejection_that_came_after_the_wait_is_heard_at_the_next_try(talk):
    talk.bash("git push")
    talk.decide(talk.open_gate(), "reject", comment="Open a pull request")
    assert "Open a pull request" in talk.bash("git push")["permissionDecisionReason"]
    assert not talk.gates()
    talk.bash("git push")
    assert talk.open_gate()["flags"] == ["rejected_before"]


@pytest.mark.parametrize(("assistant", "mode"), [("claude-code", "plan"), ("codex", "default")])
def test_an_approval_does_not_say_allow_where_that_would_do_harm(api, talk, assistant, mode):
    talk = Conversation(api, assistant=assistant)
    talk.bash("git push")
    talk.decide(talk.open_gate())
    assert talk.bash("git push", permission_mode=mode).keys() == {"hookEventName", "additionalContext"}


def test_output_is_kept_only_as_a_hash_unless_the_policy_asks(talk):
    talk.ask("Read", {"file_path": ".env"})
    talk.report(tool_response="KEY=hunter2")
    talk.bash("cat .env; false")
    talk.report("PostToolUseFailure", error="Exit code 1\nKEY=hunter2")
    talk.ask("Grep", {"pattern": "TODO"})
    talk.report(tool_response="a kept line")
    assert ("hunter2" in record(talk), digest("KEY=hunter2") in record(talk)) == (False, True)
    assert "a kept line" in record(talk)
    assert [step["failure"] for step in talk.steps() if step["failure"]] == [
        {"code": "exit_status", "message": "It exited with status 1."}
    ]
    assert (talk.bash("cat .env; false"), talk.gates()) == ({}, [])


def test_a_secret_argument_stays_out_of_the_record_and_of_what_the_model_is_told(talk):
    talk.ask("Login", {"password": "hunter2-hunter2"})
    talk.decide(talk.edit(talk.open_gate(), {"password": "swordfish-swordfish"}))
    answer = talk.ask("Login", {"password": "hunter2-hunter2"})
    assert answer["updatedInput"] == {"password": "swordfish-swordfish"}
    assert not any(word in record(talk) + answer["additionalContext"] for word in ("hunter2", "swordfish"))


def test_a_call_that_the_assistant_stopped_is_not_made(talk):
    talk.bash("ls")
    talk.report(tool_response="")
    batch = [talk.last]
    talk.bash("rm notes")
    batch.append(talk.last | {"tool_response": STOPPED})
    talk.bash("sleep 100", agent_id="a1")
    talk.hook("PostToolBatch", tool_calls=batch)
    assert list(Attempt.objects.order_by("pk").values_list("outcome", flat=True)) == ["happened", "nothing", "unknown"]


def test_silence_leaves_a_write_in_doubt_until_its_late_report(api, talk):
    talk.ask("Read", {"file_path": "app.py"})
    talk.bash("make")
    api.wait(5 * 3600)
    api.wait(600)
    assert sorted(talk.states().values()) == ["failed", "in_doubt"]
    talk.report(tool_response="")
    assert (sorted(talk.states().values()), talk.gates()) == (["failed", "succeeded"], [])


def test_a_plan_is_asked_about_once_and_a_newer_one_replaces_it(talk):
    assert talk.ask("ExitPlanMode", {"plan": "One"}) == talk.hook("PermissionRequest", tool_name="Bash") == {}
    assert talk.propose("One")["behavior"] == talk.propose("Two")["behavior"] == "deny"
    talk.decide(talk.edit(talk.open_gate(), {"plan": "Three"}), comment="Go ahead")
    assert talk.propose("Two") == {"behavior": "allow", "updatedInput": {"plan": "Three"}}
    assert "Go ahead" in talk.report(tool_use_id="toolu_plan", tool_response={})["additionalContext"]
    assert sorted(talk.states().values()) == ["failed", "succeeded"]


def test_a_plan_that_was_approved_in_the_terminal_leaves_the_inbox(talk):
    talk.propose("One")
    assert (talk.report(tool_use_id="toolu_plan"), talk.gates()) == ({}, [])
    assert "own window" in talk.events("attempt.unapproved")[0]["data"]["why"]
    assert list(talk.states().values()) == ["succeeded"]


def test_an_approval_counts_as_things_stand_at_the_next_try(api, talk):
    talk.bash("git push")
    talk.decide(talk.open_gate())
    api.call("admin", "PATCH", "/users/reviewer", {"active": False})
    assert "still waiting" in talk.bash("git push")["permissionDecisionReason"]
    talk.decide(talk.open_gate(), who="finance-1")
    api.apply_policy(tools=TOOLS, rules=[{"id": "freeze", "tool": "Bash", "deny": "Code freeze"}])
    assert "Code freeze" in talk.bash("git push")["permissionDecisionReason"]


def test_whatever_goes_wrong_is_a_refusal_and_not_an_error(api, talk, monkeypatch):
    def reason(answer):
        assert answer["permissionDecision"] == "deny"
        return answer["permissionDecisionReason"]

    assert "Bsah" in reason(talk.ask("Bsah", {}))
    assert "tool_input" in reason(talk.ask("Bash", "ls"))
    assert "call_id" in reason(talk.hook("PreToolUse", tool_name="Bash", tool_input={}))
    talk.post("/cancel", {}, who="reviewer")
    assert "has ended in Plangate, so no call is allowed in it. Stop, and tell the user." in reason(talk.bash("ls"))
    purge(Plan.objects.get())
    assert "purged" in reason(talk.bash("ls"))
    assert talk.report() == talk.hook("UserPromptSubmit", prompt="Again") == {}
    monkeypatch.setattr(request_call, "request_call", None)
    assert "could not answer" in reason(talk.bash("ls"))
