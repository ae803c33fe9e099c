"""What the template stops, and how `plangate policy template` adds it to a policy."""

import json

import pytest
import yaml
from click.testing import CliRunner

from plangate.assistant_template import TemplateMerge, is_out_of_date
from plangate.cli.policy import policy
from plangate.examples.assistant import RELEASED, policy_for
from plangate.monitoring import Caution, checks
from plans.core.base.workspace import Workspace
from plans.core.evaluation import binding
from plans.core.evaluation.evaluator import Allowed, History, Refused, evaluate_call
from plans.core.evaluation.request import ANY_STEP, CallKinds, EvaluationRequest, PlanContext
from plans.core.policy.document import STARTER
from plans.core.policy.loading import load_policy
from plans.runtime.actions.apply_policy import apply_policy

pytestmark = [pytest.mark.slow, pytest.mark.once]

FREE, ALLOWABLE, IN_PERSON, REFUSED = "free", "allowable", "in person", "refused"
LINES = {
    FREE: [
        *("ls -la && git status", "cat src/app.py | head -5", "sed -n '1,80p' app.py", "rg TODO src", "wc -w *.md"),
        *("ls * 2>/dev/null", "cd src && git -C .. branch -a", "ls .claude/worktrees/a", "find . -path './.git/*'"),
    ],
    ALLOWABLE: [
        *("pytest -q", "git commit -m 'Read .env'", "sed -n 1p -i app.py", "git diff --output=a", "rg --pre ./x a"),
        *("cat ~/.config/app/token", "cd .. && ls", "source .venv/bin/activate && pytest", "git checkout -b fix"),
    ],
    IN_PERSON: [
        *("rm -rf build", "pytest && /bin/rm a", "git -C . push", "ls > notes", "cat $FILE", "bash -c ls"),
        *("cat .env", "head ~/.ssh/id_rsa", "mv .claude old", "touch ~/.codex/hooks.json", "cp a .git/hooks/b"),
        *("plangate-agent connect codex --undo", "grep -rn API_KEY .", "rg --hidden -g '.env*' KEY", "cat *.yaml"),
        *("cd ~/.docker && cat config.json", "cd .git && cat config", "cat terraform.tfstate", "uv run rm a"),
    ],
    REFUSED: ["bash", "/usr/bin/python3 -i"],
}
PATCH = "*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch"
CALLS = {
    FREE: [
        *(("Read", {"file_path": "/p/app.py"}), ("Write", {"file_path": "/home/me/.claude/plans/fix.md"})),
        *(("Grep", {"pattern": "KEY"}), ("Grep", {"pattern": "a", "glob": "**/*.{js,ts}"}), ("SendMessage", {})),
        *(("Glob", {"pattern": "**/*.py"}), ("Monitor", {"command": "tail -f log"})),
        ("ExitWorktree", {"action": "keep"}),
    ],
    ALLOWABLE: [
        *(("Edit", {"file_path": "/p/app.py"}), ("Write", {"file_path": "/home/me/.claude/plans/../../app.md"})),
        *(("Read", {"file_path": "../a"}), ("Grep", {"pattern": "a", "path": "/etc"}), ("Glob", {"pattern": "/etc/*"})),
        *(("apply_patch", {"command": PATCH.format("a.py")}), ("Monitor", {"command": "make"})),
    ],
    IN_PERSON: [
        *(("Read", {"file_path": "/p/.env"}), ("Edit", {"file_path": "/p/.claude/settings.local.json"})),
        ("Write", {"file_path": "/etc/claude-code/managed-settings.json"}),
        *(("Grep", {"pattern": ".", "glob": glob}) for glob in (".env*", "*.{env,pem}", ".env,*.py", "secrets.yml")),
        *(("apply_patch", {"command": PATCH.format(path)}) for path in (".codex/hooks.json", ".env")),
        *(("Monitor", {"command": "git push"}), ("Monitor", {"ws": {}}), ("ExitWorktree", {"action": "remove"})),
        *(("PowerShell", {"command": "ls"}), ("mcp__shop__refund", {})),
    ],
}
THEIRS = """\
# Finance's policy
review: never  # agreed in March
agents:
  clerk: {seen_by: [finance]}
  bot:
    seen_by: [finance]
tools:
    Read: {risk: read}  # the clerk's own
    pay: {risk: high}
rules:
# Never more than this
- {id: most, tool: pay, when: args.amount > 1000, deny: Too much}
# The end
"""


def verdict(loaded, tool, args, agent="bot", folder="/p", project="/p"):
    preview = binding.preview_of("", "", ANY_STEP, tool, args, {}, Workspace(folder, project).as_json())
    request = EvaluationRequest(PlanContext(agent), ANY_STEP, preview, CallKinds(is_unplanned=True))
    found = evaluate_call(loaded, request, History())
    if isinstance(found, Allowed | Refused):
        return FREE if isinstance(found, Allowed) else REFUSED
    return IN_PERSON if found.in_person or not loaded.tool(tool).allowances else ALLOWABLE


def merged(text, *agents):
    for agent in agents:
        text = TemplateMerge(text).merge(agent).text
    return text


@pytest.fixture(scope="module")
def template():
    return load_policy(merged(STARTER, "bot").encode())


def test_reading_the_project_is_free_and_secrets_settings_and_risky_commands_need_a_person(template):
    lines = {line: kind for kind, each in LINES.items() for line in each}
    assert {line: verdict(template, "Bash", {"command": line}) for line in lines} == lines
    calls = [(call, kind) for kind, each in CALLS.items() for call in each]
    assert [(call, verdict(template, *call)) for call, _ in calls] == calls


def test_paths_are_read_from_the_folder_and_without_a_project_every_read_waits(template):
    assert verdict(template, "Bash", {"command": "cat config"}, folder="/home/ada/.kube") == IN_PERSON
    assert verdict(template, "Grep", {"pattern": "a"}, folder="/srv") == ALLOWABLE
    assert verdict(template, "Bash", {"command": "cat notes"}, folder="/home/ada", project=None) == ALLOWABLE
    assert verdict(template, "Bash", {"command": "ls"}, folder="/a/.codex/worktrees/b/c", project="/a/.codex") == FREE


def test_its_lists_for_files_and_for_commands_are_the_same():
    lists = {
        rule["id"]: rule["when"].rpartition("[")[2].rstrip(")") for rule in yaml.safe_load(policy_for("a"))["rules"]
    }
    for id in ("assistant-secret-files", "assistant-hook-settings"):
        assert lists[id] == lists[f"{id}-in-commands"]


@pytest.mark.parametrize(
    "text",
    [
        *(STARTER, THEIRS, json.dumps(yaml.safe_load(THEIRS)), "{review: never}", "review: never\ntools:\nrules: []"),
        "tools: {pay: {risk: high}}\nrules: {id: one, require: {}, tool: pay}\nunlistedTools: approve\nagents: {bot: }",
    ],
)
def test_it_keeps_the_policy_and_changes_nothing_for_other_agents(text):
    after = merged(text, "bot", "second")
    assert [line for line in text.splitlines() if "#" in line and line not in after] == []
    old, new = (load_policy(each.encode(), "yaml") for each in (text, after))
    calls = [("Bash", {"command": "ls"}), ("Read", {"file_path": "/a"}), ("Agent", {}), ("new", {})]
    calls += [("pay", {"amount": 5}), ("pay", {"amount": 5000})]
    assert [verdict(new, *call, "clerk") for call in calls] == [verdict(old, *call, "clerk") for call in calls]
    assert (new.seen_by("bot"), new.limits, new.self_approval) == (old.seen_by("bot"), old.limits, old.self_approval)
    for agent in ("bot", "second"):
        assert [verdict(new, *call, agent) for call in calls[::3]] == [FREE, IN_PERSON]
        assert verdict(new, "Read", {"file_path": ".env"}, agent) == IN_PERSON
    assert (merged(after, "bot"), is_out_of_date(after), is_out_of_date(text)) == (after, False, False)


def test_an_older_copy_is_brought_up_to_date_and_doctor_says_when(api):
    older = RELEASED[0].read_text().replace("assistant: {", "agent: {").replace('"dd", ', '"dd", "make", ')
    apply_policy(f"# Ours\n{older}".encode(), "yaml")
    with pytest.raises(Caution, match="plangate policy template"):
        checks.policy()
    printed = CliRunner().invoke(policy, ["template"], catch_exceptions=False)
    assert (printed.stdout.startswith("# Ours\n"), "the rule risky-commands." in printed.stderr) == (True, True)
    new = apply_policy(printed.stdout.encode(), "yaml").policy
    assert "has all that it needs" in checks.policy()
    assert [rule.id for rule in new.rules if not rule.id.startswith("assistant-")] == ["risky-commands"]
    found = [verdict(new, "Bash", {"command": line}, "agent") for line in ("find . -name a", "grep -r a .", "make")]
    assert (found, list(new.agents)) == ([FREE, IN_PERSON, IN_PERSON], ["agent"])
