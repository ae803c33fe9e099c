"""Reports that are lost, late or of calls that were never let through, and calls that nobody comes back for."""

import pytest
from click.testing import CliRunner
from django.utils import timezone

from audit.purge import purge
from plangate.cli.ledger import verify
from plans.errors import Conflict
from plans.models import Attempt, Plan
from plans.runtime.actions.restore_backup import hold_unfinished
from plans.runtime.actions.withdraw_calls import withdraw_abandoned_calls
from tests.plans.api.hooks.test_hooks import PUSH, TOOLS
from tests.support.hooks import STOPPED, Conversation
from tests.support.pages import words

PUSHING = {"tool_name": "Bash", "tool_input": {"command": "git push"}, "tool_use_id": "toolu_unasked"}


def wait(talk):
    talk.bash("git push")


def reject(talk):
    talk.bash("git push")
    talk.decide(talk.open_gate(), "reject")


def edit(talk):
    talk.bash("git push")
    talk.edit(talk.open_gate(), {"command": "git push origin fix"})


def never_ask(talk):
    talk.last = PUSHING


def cancel(talk):
    talk.post("/cancel", {}, who="reviewer")
    talk.last = PUSHING


@pytest.mark.parametrize("before", [wait, reject, edit, never_ask, cancel])
def test_a_call_made_without_approval_is_put_before_a_person_once(api, coding, before):
    before(coding)
    coding.report()
    coding.report()
    gate, (event,) = coding.open_gate(), coding.events("attempt.unapproved")
    assert (gate["kind"], gate["expires_at"], event["data"]["args"]) == ("unapproved", None, {"command": "git push"})
    assert len(coding.get()["effects"]) == (before is not cancel)
    pages = {"/": "Made without approval: Run git push", f"/gates/{gate['id']}/": "This call was made without approval"}
    pages |= {f"/plans/{coding.id}/history/": "made a call without approval", "/audit/?outcome=unapproved": "git push"}
    pages |= {} if before is cancel else {f"/plans/{coding.id}/?tab=calls": "Made without approval"}
    client = api.signed_in("reviewer")
    assert [path for path, said in pages.items() if said not in words(client.get(path, follow=True))] == []
    assert "without approval, as their agent reported: Bash 1." in CliRunner().invoke(verify, []).output
    coding.revoke(gate, status=409)
    if before is not cancel:
        coding.post("/cancel", {}, who="reviewer")
    with pytest.raises(Conflict):
        purge(Plan.objects.get())
    coding.decide(gate, "reject" if before is reject else "approve")
    assert "What they saw" in words(client.get(f"/plans/{coding.id}/history/"))
    purge(Plan.objects.get())
    assert (coding.report(), Plan.objects.get().project) == ({}, None)


def test_an_unasked_call_that_the_policy_permits_is_recorded_and_draws_on_its_allowance(api, coding):
    coding.allow("Bash", command={"commands": ["pytest"]})
    for line in ("ls", "pytest"):
        coding.hook("PostToolUse", tool_name="Bash", tool_input={"command": line}, tool_use_id=line)
    assert [event["data"]["unasked"] for event in coding.events("attempt.started")] == [True, True]
    assert (coding.gates(), coding.get("/allowances")["items"][0]["allowance"]["calls"]) == ([], 1)
    coding.hook("PostToolUse", session_id="never seen", **PUSHING)
    assert [gate["kind"] for gate in api.call("viewer", "GET", "/gates?state=open")["items"]] == ["unapproved"]


def test_an_unapproved_call_counts_toward_totals(api):
    rule = {"id": "sum", "tool": "write", "sum": "args.amount", "when": "total > 100", "require": {}}
    api.apply_policy(rules=[rule])
    talk = Conversation(api)
    talk.hook("PostToolUse", tool_name="write", tool_input={"amount": 200}, tool_use_id="1")
    assert talk.ask("write", {"amount": 1})["permissionDecision"] == "deny"


@pytest.mark.parametrize(
    ("line", "response", "at_first"),
    [("make", "Built", "in_doubt"), ("make", STOPPED, "not_made"), ("ls", "app.py", "unreported")],
)
@pytest.mark.parametrize("late", ["PostToolUse", "PostToolUseFailure"])
def test_a_lost_report_is_unknown_and_a_late_one_corrects_the_record(coding, line, response, at_first, late):
    coding.allow("Bash", command={"commands": ["make"]})
    coding.bash(line)
    coding.end_batch(response)
    (step,) = coding.steps()
    assert (coding.failure(step["id"]) or step["state"], len(coding.gates())) == (at_first, at_first == "in_doubt")
    for _ in range(2):
        coding.report(late, error="Exit code 1")
    (step,) = coding.steps()
    assert (coding.failure(step["id"]) or step["state"]) == ("succeeded" if late == "PostToolUse" else "exit_status")
    assert (coding.gates(), len(coding.get()["effects"])) == ([], line == "make")
    assert Attempt.objects.get().outcome == "happened"


def test_a_command_whose_report_cannot_say_that_it_worked_is_not_done(api, coding):
    coding.ask("Bash", {"command": "sleep 9", "run_in_background": True})
    coding.report()
    codex = Conversation(api, assistant="codex")
    codex.waits("ls missing")
    for talk, said in ((coding, "sleep 9 Started"), (codex, "ls missing Ran")):
        assert said in words(api.signed_in("viewer").get(f"/plans/{talk.id}/?tab=calls"))


def test_unreported_calls_do_not_block_a_conversation_and_a_full_one_says_what_to_do(api):
    api.apply_policy(tools=TOOLS, limits={"max_parallel": 2, "max_steps": 4})
    talk = Conversation(api)
    assert [talk.bash("ls") for _ in range(4)] == [{}] * 4
    assert "start a new conversation" in talk.bash("ls")["permissionDecisionReason"]
    talk.report()
    assert talk.open_gate()["requires"][0]["why"] == "Its run takes no more calls."


def test_a_call_that_was_given_up_does_not_stay_ready(api, coding):
    api.call("admin", "POST", "/halts", {"agent": "agent", "reason": "An incident"})
    assert "halted" in coding.bash("ls")["permissionDecisionReason"]
    asked = {"plan_id": "by-hand", "call_id": "1", "tool": "Agent"}
    assert api.call("agent", "POST", "/calls", asked)["state"] == "waiting"
    api.call("admin", "POST", "/halts/lift", {"agent": "agent"}, 204)
    assert coding.waits("make")
    coding.allow("Bash", command={"commands": ["make"]})
    coding.hook("UserPromptSubmit", prompt="Leave that")
    assert [coding.failure(id) for id in coding.states()] == ["withdrawn"] * 2
    for hours, live in ((23, 1), (2, 0)):
        api.wait(hours * 3600)
        withdraw_abandoned_calls()
        assert Plan.objects.live().count() == live


def test_a_restore_holds_old_conversations_and_lets_a_new_one_start(api):
    api.apply_policy(tools=TOOLS, limits={"max_live_plans": 2})
    old = [Conversation(api) for _ in range(3)]
    hold_unfinished(timezone.now())
    assert all(talk.waits("ls") for talk in old)
    assert not Conversation(api).waits("ls")
    old[0].post("/resume", {}, who="reviewer")
    assert not old[0].waits("ls")


def test_after_three_rejections_people_are_asked_again_in_an_hour(api):
    api.apply_policy(tools=TOOLS, rules=[PUSH])
    talk = Conversation(api)
    for _ in range(3):
        reject(talk)
        talk.bash("git push")
    assert "nobody was asked again" in talk.bash("git push")["permissionDecisionReason"]
    api.wait(3601)
    talk.bash("git push")
    assert talk.open_gate()["flags"] == ["rejected_before"]
