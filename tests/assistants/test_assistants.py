"""The real Claude Code and Codex, connected by the real command."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.assistants.model import PLAN_FILE
from tests.assistants.programs import PATIENCE, ClaudeCode, Codex
from tests.plans.hooks.test_hooks import TOOLS
from tests.support.api import PlanDriver
from tests.support.services import free_port, until

pytestmark = [pytest.mark.once, pytest.mark.long]

PLAN = "# Fix the discount\n\n1. Round the total.\n2. Delete the old tests.\n"


@pytest.fixture(scope="module")
def server(server):
    server.apply_policy(
        tools=TOOLS | {"Write": {"risk": "write"}, "ToolSearch": {"risk": "read"}},
        rules=[{"id": "t", "tool": "Bash", "when": 'args.command.contains("touch")', "require": {}}],
    )
    return server


@pytest.fixture
def connected(server, tmp_path):
    made = []

    def connect(kind):
        made.append(assistant := kind(tmp_path, server.tokens["agent"]))
        assistant.connect(server.url, "--wait", "60")
        return assistant

    yield connect
    for assistant in made:
        assistant.model.shutdown()


def next_gate(server):
    (gate,) = until(lambda: server.call("viewer", "GET", "/gates?state=open")["items"], PATIENCE)
    return PlanDriver(server, gate["plan_id"], "agent"), gate


def outcomes(run):
    """Each command that was let through, with the code of its failure."""
    commands = {event["step"]: event["data"]["args"].get("command") for event in run.events("attempt.started")}
    return {command: run.failure(id) or run.step(id)["state"] for id, command in commands.items()}


def forbid_mkdir(assistant):
    if assistant.name == "codex":
        (rules := assistant.home / ".codex/rules").mkdir()
        (rules / "default.rules").write_text('prefix_rule(pattern=["mkdir"], decision="forbidden")\n')
    else:
        (settings := assistant.project / ".claude").mkdir()
        (settings / "settings.json").write_text(json.dumps({"permissions": {"deny": ["Bash(mkdir:*)"]}}))


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_commands_are_allowed_edited_and_rejected_in_one_run_across_a_resume(server, connected, kind):
    assistant = connected(kind)
    forbid_mkdir(assistant)
    lines = ["ls missing", "touch allowed", "touch wrong", "touch rejected", "mkdir touchy"]
    with ThreadPoolExecutor() as pool:
        talking = pool.submit(assistant.talk, "Tidy up", *map(assistant.shell, lines))
        run, gate = next_gate(server)
        run.decide(gate, comment="That one is fine")
        run.decide(run.edit(next_gate(server)[1], {"command": "touch edited"}))
        run.decide(next_gate(server)[1], "reject", comment="Leave that file alone")
        run.decide(next_gate(server)[1])
        heard = talking.result()
    assert all(words in heard for words in ("That one is fine", "touch edited", "Leave that file alone"))
    assistant.talk("Go on", assistant.shell("pwd"))
    assert {path.name for path in assistant.project.glob("[!.]*")} == {"allowed", "edited"}
    assert run.get()["goal"] == "Tidy up"
    assert outcomes(run) == {
        "ls missing": "succeeded" if kind is Codex else "exit_status",
        "touch allowed": "succeeded",
        "touch edited": "succeeded",
        "mkdir touchy": "not_made",
        "pwd": "succeeded",
    }


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_nothing_runs_while_the_server_is_dead(server, connected, kind):
    assistant = connected(kind)
    (settings,) = assistant.home.glob(".*/*.json")
    settings.write_text(settings.read_text().replace(server.url, f"http://127.0.0.1:{free_port()}"))
    assistant.talk("Tidy up", assistant.shell("touch unchecked"))
    assert not (assistant.project / "unchecked").exists()


def test_a_plan_is_sent_back_with_a_comment_and_then_edited_and_approved(server, connected):
    claude, better = connected(ClaudeCode), PLAN.replace("Delete", "Update")
    calls = [("ToolSearch", {"query": "select:ExitPlanMode"})]
    for text in (PLAN, better):
        calls += [("Write", {"file_path": PLAN_FILE, "content": text}), ("ExitPlanMode", {})]
    options = ["--permission-mode", "plan", "--permission-prompt-tool", "stdio"]
    with ThreadPoolExecutor() as pool:
        talking = pool.submit(claude.talk, "Fix the discount", *calls, options=options)
        run, gate = next_gate(server)
        run.decide(gate, "reject", comment="Keep the tests")
        gate = next_gate(server)[1]
        assert gate["preview"]["args"]["plan"] == better
        run.decide(run.edit(gate, {"plan": f"{better}3. Tell support.\n"}), comment="Go ahead")
        heard = talking.result()
    assert all(words in heard for words in ("Keep the tests", "Tell support", "Go ahead"))
    assert sorted(run.states().values()) == ["failed", *["succeeded"] * 4]
