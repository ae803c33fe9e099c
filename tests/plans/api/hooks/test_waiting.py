"""Hooks that wait, at a real server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.plans.api.hooks.test_hooks import PUSH, TOOLS
from tests.support.hooks import Conversation
from tests.support.services import until


@pytest.fixture(scope="module")
def server(server):
    server.apply_policy(tools=TOOLS, rules=[PUSH])
    return server


def test_one_approval_lets_one_of_several_tries_through(server):
    talk = Conversation(server)
    talk.bash("git push")
    talk.decide(talk.open_gate())
    call = {"tool_name": "Bash", "tool_input": {"command": "git push"}}
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda id: talk.hook("PreToolUse", tool_use_id=id, **call), "abcd"))
    assert sorted(answer["permissionDecision"] for answer in answers) == ["allow", "deny", "deny", "deny"]


def test_a_restart_ends_the_wait_with_a_refusal_and_keeps_the_gate(server):
    talk = Conversation(server)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(talk.bash, "git push", wait=900)
        (gate,) = until(talk.gates)
        server.process.terminate()
        assert gate["url"] in waiting.result()["permissionDecisionReason"]
        server.process.wait()
        server.start()
        waiting = pool.submit(talk.bash, "git push", wait=900)
        talk.decide(gate)
        assert waiting.result()["permissionDecision"] == "allow"
