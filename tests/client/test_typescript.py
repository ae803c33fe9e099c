"""The TypeScript client, as it is installed from its tarball, against a real server."""

import json
import os
import shutil
import subprocess
import time
from itertools import count

import pytest

from tests.client import kettle
from tests.client.parts import comment
from tests.support.allowances import tools
from tests.support.api import PlanDriver
from tests.support.server import ROOT
from tests.support.services import until

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.once]

SOURCE = ROOT / "client" / "typescript"
_numbers = count()


def npm(*words, cwd=SOURCE, **options):
    done = subprocess.run(["npm", *words], cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    if not shutil.which("npm"):
        pytest.skip("This needs Node.js 20 or later, with npm.")
    if not (SOURCE / "node_modules").exists():
        npm("ci")
    folder = tmp_path_factory.mktemp("project")
    npm("pack", "--pack-destination", folder)
    (folder / "package.json").write_text('{"type": "module"}')
    npm("install", "--offline", "--no-audit", *folder.glob("*.tgz"), cwd=folder)
    assert [path.name for path in (folder / "node_modules").glob("[!.]*")] == ["plangate-client"]
    for package in ("ai", "zod", "@opentelemetry"):
        (folder / "node_modules" / package).symlink_to(SOURCE / "node_modules" / package)
    shutil.copy(SOURCE / "test" / "agent.js", folder)
    return folder


class Agent(PlanDriver):
    def __init__(self, server, project):
        super().__init__(server, f"typescript-{next(_numbers)}", "agent")
        self.project = project

    def start(self, scene, url=None, **options):
        env = {
            "PATH": os.environ["PATH"],
            "PLANGATE_URL": url or self.api.url,
            "PLANGATE_TOKEN": self.api.tokens["agent"],
        }
        words = ["node", "agent.js", scene, json.dumps({"run": self.id, "callId": "c1", **options})]
        return subprocess.Popen(words, cwd=self.project, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def play(self, scene, **options):
        return outcome(self.start(scene, **options))

    def waiting(self):
        return until(self.gates)[0]


def outcome(process, said=None):
    return json.loads(process.communicate(said, timeout=90)[0])


@pytest.fixture
def agent(server, project):
    return Agent(server, project)


def test_its_types_are_those_of_the_api(server, project):
    description = server.send("agent", "GET", "/openapi.json").text
    npm("run", "types", "--", "--check", input=description)
    with pytest.raises(AssertionError, match="differs from the API"):
        npm("run", "types", "--", "--check", input=description.replace('"attempt_id"', '"attempt"'))


def test_a_call_that_does_not_wait_is_picked_up_by_another_process_and_made_once(agent):
    pending, gate = agent.play("guard", wait=0), agent.waiting()
    assert (pending["error"], pending["gateId"], pending["url"], pending["ran"]) == (
        "Pending",
        gate["id"],
        gate["url"],
        [],
    )
    agent.decide(gate)
    assert agent.play("guard") == {"value": "returned", "ran": [{"amount": 5, "currency": "USD"}]}
    assert agent.play("guard") == {"value": "returned", "ran": []}
    assert agent.get()["steps"][0]["output"] == {"paid": 5, "id": str(10**20)}


def test_a_call_carries_the_span_that_is_active(agent):
    agent.play("traced", name="read", span={"traceId": "a" * 32, "spanId": "b" * 16, "traceFlags": 1})
    assert agent.events("version.proposed")[-1]["data"]["traceparent"] == f"00-{'a' * 32}-{'b' * 16}-01"


def test_an_edit_comes_back_in_the_functions_own_types_and_order(agent):
    process = agent.start("dates")
    agent.decide(agent.edit(agent.waiting(), {"on": "2031-02-01T00:00:00Z"}))
    assert outcome(process)["value"] == [["on", "amount", "currency"], "2031-02-01T00:00:00.000Z"]


def test_what_cannot_be_shown_is_not_asked(agent):
    assert agent.play("unshowable")["message"] == "The value of 'to' cannot be shown to a reviewer as it is."


@pytest.mark.parametrize(("throws", "state"), [("plain", "in_doubt"), ("error", "failed")])
def test_only_an_error_that_does_not_say_what_happened_is_a_doubt(agent, throws, state):
    assert agent.play("guard", name="write", throws=throws)["message"] == "It broke"
    assert list(agent.states().values()) == [state]


def test_an_aborted_call_leaves_the_inbox(agent):
    process = agent.start("aborted")
    agent.waiting()
    assert (outcome(process, b"stop")["error"], agent.gates()) == ("AbortError", [])


@pytest.mark.parametrize(
    "answer",
    [None, lambda call: time.sleep(2), (200, {"state": "run"}), (200, b"<p>Sign in</p>"), (204, b""), (503, {})],
)
def test_no_tool_runs_while_plangate_is_down_is_slow_or_talks_nonsense(agent, outside, answer):
    outside.answers["/api/v1/calls"] = answer
    done = agent.play("guard", url=outside.url(""), name="read", patience=0.5)
    assert outside.calls
    assert (done["error"], done["ran"]) == ("PlangateError", [])


@pytest.mark.parametrize(
    ("act", "told", "amounts"),
    [
        (lambda agent, gate: agent.decide(gate), "Paid 5", [5]),
        (
            lambda agent, gate: agent.decide(agent.edit(gate, {"amount": 4})),
            'edited this call. It ran with {"amount":4',
            [4],
        ),
        (lambda agent, gate: agent.decide(gate, "reject", comment="Only the postage"), "Only the postage", []),
    ],
)
def test_the_ai_sdks_model_hears_each_decision(agent, act, told, amounts):
    process = agent.start("ai")
    act(agent, agent.waiting())
    done = outcome(process)
    assert told in done["value"]
    assert [args["amount"] for args in done["ran"]] == amounts


def test_the_ai_sdk_picks_a_gate_up_after_a_restart(agent):
    told, gate = agent.play("ai", wait=0)["value"], agent.waiting()
    assert told.endswith(gate["url"])
    agent.decide(gate)
    assert agent.play("ai", callId="another")["value"] == "Paid 5"


def test_conversations_that_share_tools_and_call_ids_each_get_a_run_and_their_own_results(server, agent):
    def runs():
        return {plan["plan_id"] for plan in server.call("viewer", "GET", "/plans?prefix=run-")["items"]}

    before = runs()
    assert agent.play("conversations")["value"] == [1, 2, 3, 4]
    assert [len(PlanDriver(server, id, "agent").states()) for id in runs() - before] == [2, 2]


def test_a_run_sends_the_end_of_a_long_conversation_again_after_a_failure(agent):
    said = [["user", "end 119"], ["assistant", "Goodbye"], ["user", "Outer"], ["other", "Inner"]]
    assert agent.play("messages")["value"] == said
    agent.post("/messages", {"on_behalf_of": "another"}, 409)


def test_it_does_a_delegated_step_as_a_run_of_calls(server, agent):
    parent = server.submit([{"id": "part", "objective": "Do a part", "delegate": "agent", "args": {"amount": 7}}])
    agent.play("delegated", name="write")
    assert (parent.state, parent.step("part")["output"]) == ("succeeded", {"paid": 7})


def test_the_kettles_gate_has_its_evidence_and_the_model_hears_of_a_comment(server, agent):
    server.apply_policy(tools=kettle.TOOLS)
    said = {"system": kettle.SYSTEM, "earlier": kettle.EARLIER, "complaint": kettle.COMPLAINT}
    process = agent.start("kettle", story=said | {"order": kettle.ORDER, "script": kettle.TURNS})
    gate = agent.waiting()
    assert kettle.assert_evidence(agent, gate)[3:] == []  # the SDK gives a tool only the messages before its turn
    comment(server, agent.id, "Check the item next time")
    agent.decide(gate)
    unread, _, refunded = outcome(process)["value"]
    assert "get_order" in unread
    assert refunded == "In Plangate, reviewer commented on your work: Check the item next time\nRefunded"


def test_it_asks_for_an_allowance(agent, server):
    server.apply_policy(tools=tools())
    asked, gate = agent.play("allowance"), agent.waiting()
    assert (asked["value"], gate["kind"]) == (gate["id"], "allowance")
    agent.decide(gate)
    assert len(agent.play("guard", wait=0)["ran"]) == 1
