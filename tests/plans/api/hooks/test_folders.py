"""A call's folder, and the allowances that are read in it."""

import json

import pytest

from ledger.gated import GatedCalls
from ledger.verify_database import verify_database
from plangate.examples.assistant import policy_for
from plans.core.verify.allowed_calls import AllowedCalls
from plans.runtime.actions.apply_policy import apply_policy
from tests.support.hooks import Conversation
from tests.support.pages import words

PATCH = "*** Begin Patch\n*** Update File: {}\n*** Move to: {}\n*** End Patch"


def objections(check, events, change=lambda started: None):
    for event in events:
        if event["type"] == "attempt.started":
            change(event["data"])
    return list(filter(None, (check.objection(event, json.dumps(event["data"])) for event in events)))


def test_an_approval_shows_and_binds_the_folder(api, coding):
    assert coding.waits("rm a.txt", cwd="/project/sub")
    gate = coding.open_gate()
    assert gate["preview"]["workspace"] == {"folder": "/project/sub", "project": "/project"}
    assert "Folder /project/sub" in words(api.signed_in("reviewer").get(f"/gates/{gate['id']}/"))
    coding.decide(coding.edit(gate, {"command": "rm b.txt"}))
    assert coding.waits("rm a.txt")
    assert coding.waits("rm a.txt", cwd="/project/sub", links={"/project/sub/a.txt": ["/etc/a"]})
    assert not coding.waits("rm a.txt", cwd="/project/sub")
    assert objections(GatedCalls(), coding.events()) == []
    (moved,) = objections(GatedCalls(), coding.events(), lambda call: call["workspace"].update(folder="/project"))
    assert "another call" in moved


def test_the_project_is_the_first_folder_and_never_a_home(api, coding):
    assert (coding.waits("cat a", cwd="/project/sub"), coding.waits("cat a", cwd="/other")) == (False, True)
    for first in (
        {"cwd": "/home/ada"},
        {"cwd": "/"},
        {"cwd": "/me", "transcript_path": "/me/.claude/projects/a.jsonl"},
    ):
        talk = Conversation(api, **first)
        assert (talk.waits("cat a", **first), talk.waits("cat a", cwd="/home/ada/shop")) == (True, True)


def test_a_cd_does_not_hide_that_an_mcp_call_was_rejected(coding):
    coding.ask("mcp__shop__refund", {"amount": 5})
    coding.decide(coding.open_gate(), "reject")
    for _ in range(2):
        coding.ask("mcp__shop__refund", {"amount": 5}, cwd="/project/sub")
    assert coding.open_gate()["flags"] == ["rejected_before"]


def test_a_line_of_powershell_is_never_read_as_posix(api):
    shell = {"risk": "write", "formats": {"command": "shell"}, "allowances": {"max_calls": 20, "expires": "1h"}}
    rule = {"id": "adds", "when": '!runs_only(args.command, "git add")', "require": {"allowances": True}}
    api.apply_policy(tools={"PowerShell": shell, "Bash": shell}, rules=[rule])
    line, claude = r"git add docs\; git push", Conversation(api, cwd=r"D:\shop")
    claude.allow("PowerShell", command={"commands": ["git add"]})
    assert claude.waits(line, tool="PowerShell", cwd=r"D:\shop")
    assert not claude.waits(line, cwd=r"D:\shop")
    assert Conversation(api, assistant="codex", cwd=r"D:\shop").waits(line, cwd=r"D:\shop")
    asked = {"call_id": "1", "tool": "PowerShell", "args": {"command": line}}
    assert api.call("agent", "POST", "/calls", asked)["state"] == "waiting"


def test_a_folder_allowance_resolves_paths_and_takes_patches(coding):
    coding.allow("apply_patch", command={"under": "src"})
    coding.allow("Write", file_path={"under": "/project/src"})

    def passes(tool, args, **fields):
        return coding.ask(tool, args, **fields).get("permissionDecision") == "allow"

    assert passes("apply_patch", {"command": PATCH.format("a.py", "../src/b.py")}, cwd="/project/src")
    assert not passes("apply_patch", {"command": PATCH.format("src/a.py", "b.py")})
    assert not passes("apply_patch", {"command": PATCH.format("src/a.py", "src/b.py")}, cwd="/other")
    assert passes("Write", {"file_path": "src/a.py"})
    assert not passes("Write", {"file_path": "src/a.py"}, links={"/project/src/a.py": ["/project/b.py"]})
    assert not passes("Write", {"file_path": PATCH.format("src/a", "src/b")})
    assert verify_database(new_check=AllowedCalls).allowed_attempts == 2


def test_grants_add_up_with_what_needs_nobody(coding):
    first = coding.allow("Bash", command={"commands": ["git add", "git commit"]})
    second = coding.allow("Bash", command={"commands": ["pytest"]})
    passing = ["cd api && uv run pytest -q 2>&1 | tail -5 && git add . && git status", "git -C api add ."]
    passing += ["source .venv/bin/activate && pytest && ls"]
    waiting = ["cd /other && pytest", "git -C /other add .", "pytest && cat /etc/hosts", "pytest ../other", "./pytest"]
    waiting += ["source .venv/bin/activate && ls", "source /tmp/venv/bin/activate && pytest", "npx pytest"]
    waiting += ["git add .env && ls", "pytest && git push"]
    assert [line for line in passing + waiting if not coding.waits(line)] == passing
    assert coding.waits("pytest", cwd="/other")
    used = {gate["id"]: gate["allowance"]["calls"] for gate in coding.get("/allowances")["items"]}
    assert used == {first["id"]: 2, second["id"]: 2}
    assert verify_database(new_check=AllowedCalls).allowed_attempts == 3
    coding.revoke(first)
    assert coding.waits(passing[0])


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("make && git add . && pytest", "command 1 of its line is under no allowance"),
        ("ls && git push && pytest", "command 2 of its line is outside"),
        ("ls && git add . && make", "command 3 of its line is outside"),
        ("ls && git add . && pytest && make", "other commands"),
    ],
)
def test_the_verifier_checks_each_command_of_a_shared_line(coding, line, complaint):
    for command in ("git add", "pytest"):
        coding.allow("Bash", command={"commands": [command]})
    assert not coding.waits("ls && git add . && pytest")
    (found,) = objections(AllowedCalls(), coding.events(), lambda call: call["args"].update(command=line))
    assert complaint in found


def test_a_high_shell_gains_nothing(coding):
    apply_policy(policy_for("agent").replace("risk: write", "risk: high", 1).encode(), "yaml")
    coding.allow("Bash", command={"commands": ["pytest"]})
    assert (coding.waits("pytest"), coding.waits("pytest && ls")) == (False, True)


def test_the_gate_names_what_stopped_the_line(coding):
    coding.waits("ls && make docs | tail")
    coding.waits("ls && make > log")
    coding.allow("Bash", command={"commands": ["pytest"]})
    coding.waits("pytest && make")
    gates = sorted(coding.gates(), key=lambda gate: gate["id"])
    assert [[each["value"] for each in gate["show"]] for gate in gates] == [["make docs"], ["> log"], ["make"]]
    assert gates[2]["not_covered"][0]["why"] == "The command “make” is under no allowance, and needs a person."
