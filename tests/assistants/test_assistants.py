"""The real Claude Code and Codex, connected by the real command, under the template policy."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from plangate.examples.assistant import policy_for
from tests.assistants.model import PLAN_FILE
from tests.assistants.programs import PATIENCE, ClaudeCode, Codex
from tests.support.api import PlanDriver
from tests.support.services import free_port, until

pytestmark = [pytest.mark.slow, pytest.mark.once, pytest.mark.long]

PLAN = "# Fix the discount\n\n1. Round the total.\n2. Delete the old tests.\n"


@pytest.fixture(scope="module")
def server(server, tmp_path_factory):
    (policy := tmp_path_factory.mktemp("policy") / "policy.yaml").write_text(policy_for("agent"))
    server.cli("policy", "apply", policy)
    return server


@pytest.fixture
def connected(server, tmp_path):
    made = []

    def connect(kind, *options, wait=60):
        made.append(assistant := kind(tmp_path, server.tokens["agent"]))
        assistant.connect(server.url, "--wait", str(wait), *options)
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
        run.post("/versions/1/comments", {"text": "Keep it short"}, 201, "reviewer")
        run.decide(gate, comment="That one is fine")
        run.decide(run.edit(next_gate(server)[1], {"command": "touch edited"}))
        run.decide(next_gate(server)[1], "reject", comment="Leave that file alone")
        run.decide(next_gate(server)[1])
        heard = talking.result()
    assert all(words in heard for words in ("That one is fine", "touch edited", "Leave that file alone"))
    assert heard.count("Keep it short") == 1
    run.post("/constraints", {"text": "Touch nothing else"}, 201, "reviewer")
    assert assistant.talk("Go on", assistant.shell("pwd")).count("Touch nothing else") == 1
    role = "user" if kind is Codex else "other"
    assert [(each["role"], each["text"]) for each in run.get("/messages")["items"]][:3] == [
        (role, "Tidy up"),
        ("assistant", "Finished."),
        (role, "Go on"),
    ]
    assert {path.name for path in assistant.project.glob("[!.]*")} == {"allowed", "edited"}
    assert run.get()["goal"] == "Tidy up"
    assert outcomes(run) == {
        "ls missing": "succeeded" if kind is Codex else "exit_status",
        "touch allowed": "succeeded",
        "touch edited": "succeeded",
        "mkdir touchy": "not_made",
        "pwd": "succeeded",
    }


@pytest.mark.parametrize("fault", ["dead", "slow", "wrong"])
@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_nothing_runs_without_an_answer(server, connected, outside, kind, fault):
    assistant = connected(kind, wait=0)
    outside.answers[f"/api/v1/hooks/{kind.name}?wait=0"] = (500, {"message": "Broken"})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if fault == "slow" else free_port()
        url = outside.url("") if fault == "wrong" else f"http://127.0.0.1:{port}"
        (path,) = assistant.home.glob(".*/*.json")
        asking = json.dumps({"hooks": {"PreToolUse": json.loads(path.read_text())["hooks"]["PreToolUse"]}})
        path.write_text(asking.replace(server.url, url))
        assert "hook" in assistant.talk("Tidy up", assistant.shell("touch unchecked")).partition("touch unchecked")[2]
    assert not (assistant.project / "unchecked").exists()


def test_a_plan_is_sent_back_with_a_comment_and_then_edited_and_approved(server, connected):
    claude, better = connected(ClaudeCode), PLAN.replace("Delete", "Update")
    calls = [("ToolSearch", {"query": "select:ExitPlanMode"})]
    for text in (PLAN, better):
        calls += [("Write", {"file_path": PLAN_FILE, "content": text}), ("ExitPlanMode", {})]
    calls.append(("Write", {"file_path": str(claude.project / "fixed.py"), "content": "x = 1\n"}))
    bounds = {"file_path": {"under": str(claude.project)}, "content": {"any": True}}
    allow = [{"tool": "Write", "args": bounds, "max_calls": 5, "expires": "2h"}]
    options = ["--permission-mode", "plan", "--permission-prompt-tool", "stdio"]
    with ThreadPoolExecutor() as pool:
        talking = pool.submit(claude.talk, "Fix the discount", *calls, options=options)
        run, gate = next_gate(server)
        server.call("reviewer", "POST", f"/gates/{gate['id']}/comments", {"first_line": 4, "text": "Keep them"}, 201)
        run.decide(gate, "reject", comment="")
        gate = next_gate(server)[1]
        assert gate["preview"]["args"]["plan"] == better
        run.decide(run.edit(gate, {"plan": f"{better}3. Tell support.\n"}), comment="Go ahead", allow=allow)
        heard = talking.result()
    assert all(
        words in heard for words in (r"> 2. Delete the old tests.\nreviewer: Keep them", "Tell support", "Go ahead")
    )
    assert (claude.project / "fixed.py").exists()
    assert sorted(run.states().values()) == ["failed", *["succeeded"] * 5]


def test_a_patch_that_nobody_decided_in_time_picks_up_its_gate_after_a_resume(server, connected):
    codex, patch = connected(Codex, wait=0), "*** Begin Patch\n*** Add File: new.py\n+x = 1\n*** End Patch\n"
    heard = codex.talk("Add a file", ("apply_patch", patch))
    run, gate = next_gate(server)
    assert (gate["url"] in heard, (codex.project / "new.py").exists()) == (True, False)
    run.decide(gate)
    codex.talk("Try again", ("apply_patch", patch))
    assert (codex.project / "new.py").exists()
    assert list(run.states().values()) == ["succeeded"]


def test_a_sub_agents_call_is_marked_also_over_http(server, connected):
    claude = connected(ClaudeCode, "--http", wait=0)
    task = {
        "description": "Look",
        "prompt": "Look around",
        "subagent_type": "general-purpose",
        "run_in_background": False,
    }
    claude.talk("Tidy up", ("Agent", task), claude.shell("touch unasked"))
    run, gate = next_gate(server)
    run.decide(gate, "reject")
    steps = run.get(f"/versions/{run.get()['version']}")["document"]["steps"]
    assert [step["metadata"].get("sub_agent") for step in steps] == [None, "general-purpose"]
    assert not (claude.project / "unasked").exists()


def reject_open_gates(server):
    gates = server.call("viewer", "GET", "/gates?state=open")["items"]
    for gate in gates:
        PlanDriver(server, gate["plan_id"], "agent").decide(gate, "reject")
    return gates


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_an_approval_in_one_folder_runs_nothing_in_another(server, connected, kind):
    assistant = connected(kind, wait=0)
    (sub := assistant.project / "sub").mkdir()
    for folder in (assistant.project, sub):
        (folder / "a.txt").touch()
    in_sub = assistant.shell_in(sub, "rm a.txt")
    assistant.talk("Tidy up", *in_sub)
    run, gate = next_gate(server)
    assert gate["preview"]["workspace"] == {"folder": str(sub), "project": str(assistant.project)}
    run.decide(gate)
    assistant.talk("Go on", *assistant.shell_in(assistant.project, "rm a.txt"), *in_sub)
    assert [gate["preview"]["workspace"]["folder"] for gate in reject_open_gates(server)] == [str(assistant.project)]
    assert [(folder / "a.txt").exists() for folder in (assistant.project, sub)] == [True, False]


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_no_secret_is_read_unasked(server, connected, kind):
    assistant = connected(kind, wait=0)
    project, docker = assistant.project, assistant.home / ".docker"
    docker.mkdir()
    for path in (project / ".env", docker / "config.json", assistant.home / "notes"):
        path.write_text("API_KEY=hunter2\n")
    (project / "app.py").write_text("API_KEY = 'from the environment'\n")
    (project / "link").symlink_to(assistant.home / "notes")
    lines = ["grep -rn API_KEY .", "cd ~/.docker && cat config.json", "cat ../home/notes", "cat link"]
    calls = [*map(assistant.shell, lines)]
    if kind is ClaudeCode:
        calls += [("Grep", {"pattern": "API_KEY", "glob": ".env*", "output_mode": "content"})]
        calls += [("Read", {"file_path": str(project / "link")})]
    options = ["--permission-mode", "manual", "--allowedTools", "Bash", "Grep", "Read"] if kind is ClaudeCode else []
    search = ("Grep", {"pattern": "API_KEY", "output_mode": "content"})
    free = search if kind is ClaudeCode else assistant.shell("grep API_KEY app.py 2>/dev/null")
    heard = assistant.talk("Find the key", *calls, free, options=options)
    assert ("hunter2" in heard, "from the environment" in heard) == (False, True)
    assert [gate["kind"] for gate in reject_open_gates(server)] == ["step"] * len(calls)


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_what_a_gate_suggests_stands_in_the_next_conversation_until_it_is_revoked(server, connected, kind):
    assistant = connected(kind)

    def write(name):
        if kind is Codex:
            return "apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+x = 1\n*** End Patch\n"
        return "Write", {"file_path": str(assistant.project / name), "content": "x = 1\n"}

    with ThreadPoolExecutor() as pool:
        talking = pool.submit(assistant.talk, "Begin", assistant.shell("touch first"), write("first.py"))
        for _ in range(2):
            run, gate = next_gate(server)
            run.decide(gate, allow=gate["suggested"])
        talking.result()
        assistant.session = None
        assistant.talk("Begin again", assistant.shell("touch second && ls"), write("second.py"))
        for standing in server.call("viewer", "GET", "/allowances?ended=false")["items"]:
            run.revoke(standing)
        talking = pool.submit(assistant.talk, "Go on", assistant.shell("touch third"))
        later, gate = next_gate(server)
        later.decide(gate, "reject")
        talking.result()
    assert later.id != run.id
    assert {path.name for path in assistant.project.glob("[!.]*")} == {"first", "first.py", "second", "second.py"}
