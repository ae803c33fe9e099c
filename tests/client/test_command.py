import json
import sys

import pytest

from tests.client.parts import AGENT, comment, decide, driver, edit_and_approve, open_gate
from tests.support.services import free_port

pytestmark = [pytest.mark.slow, pytest.mark.once]

PLAN = "plan_id: {}\ngoal: Pay\nsteps:\n  - {{id: pay, tool: {}, args: {{amount: 5}}}}\n"


@pytest.fixture(scope="module", autouse=True)
def policy(server):
    server.apply_policy(tools={"exec": {"risk": "high"}})


@pytest.fixture
def agent(start):
    def run(*words, stdin=None, status=0, **env):
        process = start(AGENT, *words, **env)
        out, err = process.communicate(stdin, timeout=60)
        assert process.returncode == status, out + err
        assert "Traceback" not in err
        return out + err

    return run


def test_problems_are_printed_with_their_lines(agent):
    broken = PLAN.format("broken", "pya")
    assert "line 4: error unknown_tool at steps[0].tool" in agent("validate", "-", stdin=broken, status=1)
    assert json.loads(agent("submit", "-", "--json", stdin=broken, status=1))["problems"][0]["step"] == "pay"


def test_submit_follow_and_replan(server, start, agent):
    assert json.loads(agent("submit", "-", "--json", stdin=PLAN.format("story", "pay")))["state"] == "running"
    assert "gate.opened" in agent("follow", "story", "--timeout", "0", status=5)
    following = start(AGENT, "follow", "story")
    following.stdout.readline()
    decide(server, open_gate(server, "story"), "reject", "Too much\x1b[2J")
    assert following.wait(30) == 4
    assert "Too much\\x1b[2J" in following.stdout.read()
    patch = "- {op: replace, step: {id: pay, tool: pay, args: {amount: 4, note: no}}}"
    assert "changed: pay" in agent("replan", "story", "-", "--why", "Less", stdin=patch)
    decide(server, open_gate(server, "story", amount=4, note="no"))
    driver(server, "story").run("pay")
    assert json.loads(agent("follow", "story", "--json").splitlines()[-1])["state"] == "succeeded"


def test_trigger_and_cancel(server, agent):
    agent("submit", "-", stdin=PLAN.format("doomed", "pay"))
    assert "holds: pay" in agent("trigger", "doomed", "Card expired", "--step", "pay")
    assert "cannot be read" in agent("replan", "doomed", "-", "--why", "Oops", stdin="a: [", status=1)
    comment(server, "doomed", "Try a voucher")
    agent("cancel", "doomed")
    assert "reviewer commented on version 1 of the plan: Try a voucher" in agent("status", "doomed", status=3)


def test_output_in_a_narrow_encoding_escapes_what_it_cannot_carry(agent):
    agent("submit", "-", stdin=PLAN.format("narrow", "pay"))
    agent("trigger", "narrow", "Sold out → 😀")
    assert "Sold out \\u2192 \\U0001f600" in agent("status", "narrow", PYTHONIOENCODING="cp1252")


def test_a_wrong_token_has_a_status_of_its_own(agent):
    agent("status", "any", status=6, PLANGATE_TOKEN="wrong")


def test_exec_runs_the_words_that_were_approved(server, start):
    process = start(AGENT, "exec", "--plan-id", "edited", "--", "echo", "$(id); -n")
    gate = open_gate(server, "edited")
    assert gate["preview"]["args"]["command"] == ["echo", "$(id); -n"]
    comment(server, "edited", "Not on Fridays")
    edit_and_approve(server, gate, command=["echo", "$HOME"])
    out, err = process.communicate(timeout=30)
    assert (out, err.count("Not on Fridays"), process.returncode) == ("$HOME\n", 1, 0)
    assert driver(server, "edited").state == "succeeded"


@pytest.mark.parametrize(
    ("command", "decision", "status", "state"),
    [
        (["echo", "ran"], "reject", 126, "failed"),
        (["./no-such-program"], "approve", 127, "failed"),
        ([sys.executable, "-c", "raise SystemExit(7)"], "approve", 7, "in_doubt"),
    ],
)
def test_exec_says_what_became_of_the_command(server, start, command, decision, status, state):
    process = start(AGENT, "exec", "--", *command)
    gate = open_gate(server, command=command)
    decide(server, gate, decision)
    assert (process.communicate(timeout=30)[0], process.returncode) == ("", status)
    assert list(driver(server, gate["plan_id"]).states().values()) == [state]


def test_exec_runs_nothing_unasked(agent, tmp_path):
    touch = "touch", str(tmp_path / "ran")
    agent("exec", "--wait", "0", *touch, status=124)
    agent("exec", *touch, status=125, PLANGATE_TOKEN="wrong")
    agent("exec", *touch, status=125, PLANGATE_URL=f"127.0.0.1:{free_port()}")
    assert not (tmp_path / "ran").exists()


def test_a_stopped_job_leaves_no_gate(server, start):
    process = start(AGENT, "exec", "echo", "stopped")
    gate = open_gate(server, command=["echo", "stopped"])
    process.stderr.readline()
    process.terminate()
    assert process.wait(30) == 143
    assert driver(server, gate["plan_id"]).state == "cancelled"
