import asyncio
import json
import socket
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from ledger.models import Event
from plans.core.base.problems import InvalidDocument
from plans.core.policy.loading import load_policy
from tests.client.parts import AGENT, comment, decide, edit_and_approve, environment, open_gate
from tests.support.api import pay, step
from tests.support.services import free_port, until

pytestmark = pytest.mark.slow

BANK = str(Path(__file__).with_name("bank.py"))
STDIO = {"command": sys.executable, "args": [BANK], "env": {"BANK_KEY": "${env.KEY}"}}
PORT = free_port()
SERVERS = {
    "local": STDIO,
    "remote": {"url": f"http://127.0.0.1:{PORT}/mcp", "headers": {"Authorization": "${env.KEY}"}},
    "absent": {"command": "./no-such-program"},
}
TOOLS = {
    f"{server}.{tool}": {"risk": "high", "run": {"mcp": {"server": server, "tool": tool}}}
    for server in SERVERS
    for tool in ("transfer", "complain", "crash")
}


@pytest.fixture(scope="module")
def server(new_server):
    server = new_server(env={"KEY": "s3cret-key"}).populate()
    server.apply_policy(tools=TOOLS, mcp_servers=SERVERS)
    return server


@pytest.fixture
def remote(start):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", PORT)) == 0

    start(sys.executable, BANK, str(PORT))
    until(listens, 60)


def called(server, tool, **args):
    plan = server.submit([step("a", tool, args=args, budget={"max_attempts": 1})])
    plan.decide(plan.gate("a"))
    until(lambda: plan.states()["a"] not in ("ready", "running"), 90)
    return plan


def test_a_host_can_do_all_but_decide(server):
    async def host():
        program = StdioServerParameters(command=str(AGENT), args=["mcp"], env=environment(server))
        async with Client(program) as client:

            async def call(name, **arguments):
                answer = await client.call_tool(name, arguments)
                return answer.content[0].text if answer.is_error else answer.structured_content

            offered = {tool.name for tool in (await client.list_tools()).tools}
            assert offered == {
                "tools",
                "validate",
                "submit",
                "status",
                "claim",
                "report",
                "replan",
                "ask_for_allowance",
            }
            assert "pay" in [tool["name"] for tool in (await call("tools"))["tools"]]
            broken = {"goal": "Pay", "steps": [step("a", "pya")]}
            assert not (await call("validate", plan=broken))["valid"]
            assert "unknown_tool at steps[0].tool" in await call("submit", plan=broken)
            plan = await call("submit", plan={"plan_id": "hosted", "goal": "Pay", "steps": [pay("a", 500)]})
            assert plan["gates"][0]["kind"] == "step"
            assert await call("claim", plan_id="hosted") == {"claim": None}
            decide(server, open_gate(server, "hosted"), "reject", "Too much")
            (trigger,) = (await call("status", plan_id="hosted", wait=30))["triggers"]
            patch = [{"op": "replace", "step": pay("a", 50)}]
            await call("replan", plan_id="hosted", base_version=1, why="Less", patch=patch, resolves=[trigger["id"]])
            edit_and_approve(server, open_gate(server, "hosted"), amount=45)
            comment(server, "hosted", "Quote the invoice", "a")
            claimed = await call("claim", plan_id="hosted")
            claim = claimed["claim"]
            assert claim["args"]["amount"] == 45
            assert claimed["feedback"] == ["reviewer commented on the step 'a': Quote the invoice"]
            assert (await call("status", plan_id="hosted"))["feedback"] == []
            reported = await call("report", attempt_id=claim["attempt_id"], outcome="succeeded", output={"id": 1})
            assert reported["plan_state"] == "succeeded"

    asyncio.run(host())


def test_a_program_gets_its_credential_and_no_other_setting(server):
    plan = called(server, "local.transfer", amount=5)
    key = plan.events("attempt.started")[0]["data"]["idempotency_key"]
    assert plan.step("a")["output"] == {"amount": 5, "authorised": True, "sees_the_rest": False, "key": key}


def test_a_server_on_http_gets_its_header_and_its_crash_leaves_doubt(server, remote):
    assert called(server, "remote.transfer", amount=5).step("a")["output"]["authorised"]
    assert called(server, "remote.crash").states() == {"a": "in_doubt"}


@pytest.mark.parametrize("tool", ["local.crash", "local.complain"])
def test_a_crash_or_an_error_leaves_a_write_in_doubt(server, tool):
    plan = called(server, tool)
    assert plan.states() == {"a": "in_doubt"}
    assert "s3cret-key" not in json.dumps(plan.events())


@pytest.mark.parametrize("tool", ["absent.transfer", "remote.transfer"])
def test_a_server_that_was_never_reached_leaves_no_doubt(server, tool):
    assert called(server, tool, amount=5).failure("a") == "tool_unavailable"


def test_changing_a_server_voids_approvals_of_its_calls(server):
    plan = server.submit([step("a", "absent.transfer")])
    gate = plan.gate("a")
    plan.post("/pause", {})
    plan.decide(gate)
    server.apply_policy(tools=TOOLS, mcp_servers=SERVERS | {"absent": {"command": "./another-program"}})
    plan.post("/resume", {})
    assert until(lambda: plan.gate("a"))["preview"]["run"] != gate["preview"]["run"]
    assert not plan.events("attempt.started")


def test_servers_stay_out_of_the_ledger(api):
    api.apply_policy(tools=TOOLS, mcp_servers=SERVERS)
    recorded = json.dumps(Event.objects.filter(type="policy.applied").latest("seq").data)
    assert "local.transfer" in recorded
    assert "bank.py" not in recorded


def test_drafted_entries_are_brief_and_make_a_policy(server):
    brief, drafted = (server.cli("policy", "draft", "local", *more).stdout for more in ([], ["--schemas"]))
    tools = load_policy(f"{drafted}mcp_servers: {json.dumps(SERVERS)}".encode()).tools
    assert set(tools) == {name for name in TOOLS if name.startswith("local")}
    assert (len(brief.splitlines()), "args_schema" in brief) == (len(tools) + 2, False)
    assert [name for name, tool in tools.items() if tool.risk == "read"] == ["local.transfer"]
    assert brief.count("unchecked: its server says so") == 1
    assert tools["local.transfer"].args_schema["properties"]["memo"]["default"] == "1e3"
    assert "did not list its tools" in server.cli("policy", "draft", "absent", status=1).stderr


@pytest.mark.parametrize(
    ("servers", "complaint"),
    [
        ({"locl": STDIO}, "Did you mean 'locl'"),
        ({"local": {}}, "exactly one of command, url"),
        ({"local": {"url": "http://127.0.0.1", "env": {"A": "b"}}}, "go with a `command`"),
    ],
)
def test_a_bad_server_is_refused(servers, complaint):
    policy = {"tools": {"pay": TOOLS["local.transfer"]}, "mcp_servers": servers}
    with pytest.raises(InvalidDocument, match=complaint):
        load_policy(json.dumps(policy).encode())
