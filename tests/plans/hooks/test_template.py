"""The policy that `plangate policy template` prints."""

import pytest
from click.testing import CliRunner

from plangate.cli.policy import policy
from plans.runtime.actions.apply_policy import apply_policy
from tests.support.hooks import Conversation

FREE, ALLOWABLE, IN_PERSON = "free", "allowable", "in person"
LINES = {
    FREE: ["ls -la && git status", "cat src/app.py | head -5", "sed -n '1,80p' app.py", "rg TODO src"],
    ALLOWABLE: ["pytest -q", "git commit -m Fix", "sed -n 1p -i app.py", "git diff --output=a", "rg --pre ./x a"],
    IN_PERSON: [
        *("rm -rf build", "pytest && /bin/rm a", "git -C . push", "ls > notes", "cat $FILE", "bash -c ls"),
        *("cat .env", "head ~/.ssh/id_rsa", "mv .claude old", "touch ~/.codex/hooks.json"),
        "plangate-agent connect codex --undo",
    ],
}
FILES = {
    FREE: [("Read", "/p/app.py"), ("Write", "/home/me/.claude/plans/fix.md")],
    ALLOWABLE: [("Edit", "/p/app.py"), ("Write", "/home/me/.claude/plans/../../app.md")],
    IN_PERSON: [
        *(("Read", "/p/.env"), ("Edit", "/p/.env.local"), ("Edit", "/p/.claude/settings.local.json")),
        *(("Write", "/home/me/.claude/plans/../settings.json"), ("Write", "/etc/claude-code/managed-settings.json")),
    ],
}


def template(agent="agent"):
    return CliRunner().invoke(policy, ["template", "--agent", agent], catch_exceptions=False).output


@pytest.fixture
def talk(api):
    apply_policy(template().encode(), "yaml")
    return Conversation(api)


def verdict(talk, tool, args):
    if talk.ask(tool, args) == {}:
        return FREE
    rules = {each["rule"] for each in max(talk.gates(), key=lambda gate: gate["id"])["requires"]}
    return ALLOWABLE if rules <= {"edits", "commands"} else IN_PERSON


def test_reading_is_free_and_secrets_settings_and_risky_commands_need_a_person(talk):
    lines = {line: kind for kind, each in LINES.items() for line in each}
    assert {line: verdict(talk, "Bash", {"command": line}) for line in lines} == lines
    files = {call: kind for kind, each in FILES.items() for call in each}
    assert {call: verdict(talk, call[0], {"file_path": call[1]}) for call in files} == files
    assert verdict(talk, "Grep", {"pattern": "KEY"}) == FREE
    assert verdict(talk, "Grep", {"pattern": "KEY", "glob": "*.env"}) == IN_PERSON
    assert verdict(talk, "mcp__shop__refund", {}) == IN_PERSON
    talk.ask("apply_patch", {"command": "*** Begin Patch\n*** Delete File: .codex/hooks.json\n*** End Patch"})
    assert "hook-settings" in str(talk.gates()[-1]["requires"])
