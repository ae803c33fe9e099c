"""`plangate-agent connect` and `hook`, always in a home folder of their own."""

import contextlib
import json
import socket
import subprocess
import sys
import threading

import pytest

from plangate_client._hooks.links import links_in
from tests.client.parts import AGENT
from tests.support.api import PlanDriver
from tests.support.services import free_port
from tests.support.tls import TlsProxy

pytestmark = pytest.mark.once

CALL = {"session_id": "1", "hook_event_name": "PreToolUse", "tool_name": "read", "tool_input": {}, "tool_use_id": "1"}
THEIRS = {
    "model": "größer",
    "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "./lint"}]}], "SessionEnd": []},
}


@pytest.fixture
def agent(server, tmp_path):
    def run(*words, stdin=CALL, status=0, python=(), **env):
        (home := tmp_path / "home").mkdir(exist_ok=True)
        env = {"HOME": str(home), "PLANGATE_URL": server.url, "PLANGATE_TOKEN": server.tokens["agent"], **env}
        command, options = [sys.executable, *python, AGENT, *words], {"capture_output": True, "text": True}
        done = subprocess.run(command, input=json.dumps(stdin), env=env, cwd=tmp_path, timeout=60, **options)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def refusal(output):
    answer = json.loads(output)["hookSpecificOutput"]
    assert answer["permissionDecision"] == "deny"
    return answer["permissionDecisionReason"]


def test_connect_keeps_what_is_there_can_be_run_twice_and_is_undone(agent, server, tmp_path):
    (path := tmp_path / ".claude/settings.json").parent.mkdir()
    path.write_text(json.dumps(THEIRS))
    assert "as the agent agent" in agent("connect", "claude-code")
    assert '"http"' not in path.read_text()
    assert "2.1.295" in agent("connect", "claude-code", "--http", "--wait", "90")
    theirs, ours = json.loads(path.read_text())["hooks"]["PreToolUse"]
    assert theirs == THEIRS["hooks"]["PreToolUse"][0]
    assert [(hook["url"][-7:], hook["timeout"], hook["onFailure"]) for hook in ours["hooks"]] == [
        ("wait=90", 100, "block")
    ]
    assert server.tokens["agent"] not in path.read_text()
    agent("connect", "claude-code", "--undo", PLANGATE_TOKEN="")
    assert json.loads(path.read_text()) == THEIRS


def test_connect_writes_nothing_unless_all_is_well(agent, server, tmp_path):
    assert "only an agent's token" in agent("connect", "codex", status=6, PLANGATE_TOKEN=server.tokens["admin"])
    agent("connect", "codex", status=6, PLANGATE_URL=f"http://127.0.0.1:{free_port()}")
    assert not (tmp_path / ".codex").exists()
    (path := tmp_path / "home/.codex/hooks.json").parent.mkdir()
    path.write_text("{oops")
    assert "left as it is" in agent("connect", "codex", "--user", status=1)
    assert path.read_text() == "{oops"


def test_a_hook_passes_a_free_call_with_no_heavy_import(agent):
    lines = agent("hook", "codex", python=["-X", "importtime"]).splitlines()
    assert all(line.startswith("import time:") for line in lines)
    assert not {line.split()[-1] for line in lines} & {"click", "httpx", "pydantic", "http", "ssl", "typing"}


@pytest.mark.parametrize("answer", [(200, {}), (200, b"<html>"), (302, {}), (500, {"message": "Broken"}), None])
def test_a_hook_refuses_when_the_server_is_wrong(agent, outside, answer):
    outside.answers["/api/v1/hooks/codex?wait=0"] = answer
    assert "not done" in refusal(agent("hook", "codex", "--wait", "0", "--url", outside.url("")))
    assert outside.calls
    assert not outside.calls_to("/elsewhere")


def test_a_hook_refuses_when_the_server_is_slow_or_it_is_not_set_up(agent):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "in time" in refusal(agent("hook", "codex", "--wait", "0", PLANGATE_URL=url))
    assert "PLANGATE_TOKEN" in refusal(agent("hook", "codex", PLANGATE_TOKEN=""))
    assert "401" in refusal(agent("hook", "codex", PLANGATE_TOKEN="revoked"))
    assert "http://" in refusal(agent("hook", "codex", PLANGATE_URL="plangate.example"))
    agent("hook", "codex", stdin=[], status=2)
    agent("hook", "nobody", status=2)
    assert "0 to 3600" in agent("hook", "codex", "--wait", "nan", status=2)
    assert "--wait SECONDS" in agent("hook", "--help")


HEAD = b"HTTP/1.1 200 OK\r\nPlangate-Agent: agent\r\n"


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1;a=b\r\n}\r\n0\r\n\r\n", True),
        (HEAD + b"\r\n{}", True),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n", False),
        (HEAD + b"Content-Length: 3\r\n\r\n{}", False),
        (HEAD, False),
    ],
)
def test_a_hook_takes_an_answer_however_it_is_framed_but_only_a_whole_one(agent, answer, passes):
    def serve(listener):
        with contextlib.suppress(OSError):
            while link := listener.accept()[0]:
                with link:
                    link.recv(2**16)
                    link.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        output = agent("hook", "codex", PLANGATE_URL=f"http://127.0.0.1:{listener.getsockname()[1]}")
        listener.shutdown(socket.SHUT_RDWR)
    assert output == "" if passes else "cut short" in refusal(output)


def test_a_hook_checks_the_certificate(agent, server, tmp_path):
    with TlsProxy(tmp_path) as proxy:
        proxy.target, call = server.port, CALL | {"session_id": "secure"}
        assert "certificate" in refusal(agent("hook", "codex", stdin=call, PLANGATE_URL=proxy.url))
        assert agent("hook", "codex", stdin=call, PLANGATE_URL=proxy.url, SSL_CERT_FILE=str(proxy.pem)) == ""
        proxy.shutdown()


def test_a_hook_goes_through_a_proxy_unless_plangate_is_on_this_machine(agent, outside):
    call, proxy = CALL | {"session_id": "proxied"}, outside.url("")
    assert agent("hook", "codex", stdin=call, HTTP_PROXY=proxy) == ""
    assert not outside.calls
    outside.answers["http://plangate.invalid/api/v1/hooks/codex?wait=0"] = (200, {}, {"Plangate-Agent": "agent"})
    assert agent("hook", "codex", "--wait", "0", HTTP_PROXY=proxy, PLANGATE_URL="http://plangate.invalid") == ""


def test_a_report_that_is_too_large_still_arrives(agent, server):
    call = CALL | {"session_id": "large"}
    agent("hook", "claude-code", stdin=call)
    agent("hook", "claude-code", stdin=call | {"hook_event_name": "PostToolUse", "tool_response": ["x" * 11 * 2**20]})
    (run,) = (plan for plan in server.call("viewer", "GET", "/plans")["items"] if "claude-code" in plan["plan_id"])
    assert server.call("viewer", "GET", f"/plans/{run['plan_id']}")["steps"][0]["state"] == "succeeded"


def test_the_links_that_a_call_would_follow_are_found(tmp_path):
    (real := tmp_path / "real/docs").mkdir(parents=True)
    (project := tmp_path / "project").symlink_to(real.parent)
    (real / "notes").symlink_to(secret := tmp_path / "secret")
    (real / "out").symlink_to(tmp_path)
    secret.touch()

    def found(**args):
        links = links_in({"cwd": str(project), "tool_input": args})
        return {path.removeprefix(f"{project}/"): targets for path, targets in links.items()}

    assert found(command="cat docs/a.py 'b c'") == found(file_path=f"{project}/docs/new") == {}
    assert found(command="cd docs&&cat notes") == found(file_path="docs/notes") == {"docs/notes": [str(secret)]}
    assert found(command="cat docs/n*") == {"docs/n*": [str(secret)]}
    assert found(command="*** Begin Patch\n*** Add File: docs/out/a b\n") == {"docs/out/a b": [f"{tmp_path}/a b"]}


def test_the_trace_that_an_assistant_gives_its_hook_is_passed_on(agent, server):
    traceparent = f"00-{'a' * 32}-{'b' * 16}-01"
    agent("hook", "claude-code", stdin=CALL | {"session_id": "traced"}, TRACEPARENT=traceparent)
    run = PlanDriver(server, server.call("viewer", "GET", "/plans")["items"][-1]["plan_id"], "agent")
    assert run.events("version.proposed")[-1]["data"]["traceparent"] == traceparent
