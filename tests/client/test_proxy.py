"""`plangate-agent proxy`, between the SDK's client and a real server."""

import asyncio
import json
import socket
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.client.parts import AGENT, comment, environment
from tests.support.api import PlanDriver
from tests.support.services import free_port, until

pytestmark = [pytest.mark.slow, pytest.mark.once]

TILL = [sys.executable, str(Path(__file__).with_name("till.py"))]
TOOLS = {"*.*": {"risk": "write"}, "*.count": {"risk": "read"}, "*.pay": {"risk": "high"}}
_names = (f"till{n}" for n in count())


@pytest.fixture(scope="module")
def server(new_server):
    server = new_server().populate()
    server.apply_policy(tools=TOOLS)
    return server


def host(server, *options, to=TILL, url=None, **settings):
    env = environment(server) | ({"PLANGATE_URL": url} if url else {})
    words = [str(AGENT), "proxy", "--name", "till", *options, "--", *to]
    return Client(StdioServerParameters(command=words[0], args=words[1:], env=env), **settings)


def run_of(server, name):
    (plan,) = until(lambda: server.call("viewer", "GET", f"/plans?prefix=mcp-{name}.")["items"])
    return PlanDriver(server, plan["plan_id"], "agent")


def text(result):
    return " ".join(part.text for part in result.content)


async def soon(probe):
    return await asyncio.to_thread(until, probe)


@pytest.mark.parametrize(
    ("transport", "mode"), [("stdio", "auto"), ("stdio", "legacy"), ("http", "auto"), ("http", "legacy")]
)
def test_the_host_sees_the_servers_own_and_each_decision_reaches_the_model(server, start, transport, mode):
    name, to, heard = next(_names), TILL, []
    if transport == "http":
        start(*TILL, str(port := free_port()))
        until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        to = [f"http://127.0.0.1:{port}/mcp"]

    async def note(progress, total, message):
        heard.append(message)

    async def play():
        async with host(server, "--name", name, to=to, mode=mode) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == {
                "pay",
                "count",
                "jam",
                "linger",
                "crash",
            }
            assert (await client.read_resource("till://hours")).contents[0].text == "Nine to five"
            assert (await client.get_prompt("greet")).messages[0].content.text == "Good morning"
            assert "The drawer is stuck" in text(await client.call_tool("jam"))
            run, said = run_of(server, name), []
            for amount, act in (
                (5, run.decide),
                (6, lambda gate: run.decide(run.edit(gate, {"amount": 4}))),
                (7, lambda gate: run.decide(gate, "reject", comment="Only the postage")),
            ):
                call = asyncio.create_task(client.call_tool("pay", {"amount": amount}, progress_callback=note))
                (gate,) = await soon(run.gates)
                await soon(lambda gate=gate: heard and heard[-1].endswith(gate["url"]))
                act(gate)
                said.append(await call)
            assert [result.is_error for result in said] == [False, False, True]
            assert "edited" not in text(said[0])
            assert 'It ran with {"amount": 4}' in text(said[1])
            assert "Only the postage" in text(said[2])
            return run, (await client.call_tool("count")).structured_content

    run, counted = asyncio.run(play())
    assert counted["paid"] == [5, 4]
    assert transport == "http" or not counted["has_token"]
    assert (run.state, run.gates()) == ("succeeded", [])


def test_a_host_that_will_not_wait_picks_its_gate_up_later_and_after_a_restart(server):
    async def play():
        async with host(server, "--wait", "0") as client:
            first, second = [text(await client.call_tool("pay", {"amount": amount})) for amount in (1, 2)]
            run = run_of(server, "till")
            assert [first.split()[-1], second.split()[-1]] == [gate["url"] for gate in run.gates()]
            comment(server, run.id, "Pay by card")
            again = [text(await client.call_tool("pay", {"amount": 1})) for _ in range(2)]
            assert [each.count("reviewer commented on your work: Pay by card") for each in again] == [1, 0]
            run.decide(run.gates()[0], "reject", comment="Not that one")
            assert "Not that one" in text(await client.call_tool("pay", {"amount": 1}))
        run.decide(run.gates()[0])
        async with host(server, "--wait", "0") as client:
            return (await client.call_tool("pay", {"amount": 2})).structured_content

    assert asyncio.run(play()) == {"paid": [2]}


def test_cancelling_withdraws_a_waiting_call_and_one_that_was_sent_is_in_doubt(server):
    name = next(_names)

    async def play():
        async with host(server, "--name", name) as client:
            await client.call_tool("count")
            run = run_of(server, name)
            for tool, args, before, after in (
                ("pay", {"amount": 1}, "waiting_approval", "failed"),
                ("linger", {}, "running", "in_doubt"),
            ):
                call = asyncio.create_task(client.call_tool(tool, args))
                await soon(lambda state=before: list(run.states().values())[-1] == state)
                call.cancel()
                await soon(lambda state=after: list(run.states().values())[-1] == state)
            assert (await client.call_tool("count")).structured_content["paid"] == []
            with pytest.raises(MCPError):
                await client.call_tool("crash")
            return run

    assert [gate["kind"] for gate in asyncio.run(play()).gates()] == ["in_doubt"] * 2


def test_no_tool_runs_while_plangate_talks_nonsense(server, outside):
    async def play():
        async with host(server, "--run", "any", url=outside.url("")) as client:
            for answer in [(200, {"state": "run"}), (200, b"<p>Sign in</p>"), (500, {})]:
                outside.answers["/api/v1/calls"] = answer
                assert "Plangate could not clear it" in text(await client.call_tool("crash"))
            return await client.list_tools()

    assert asyncio.run(play()).tools, "the server is still alive"


def test_a_server_cannot_name_itself(server):
    async def play():
        named = StdioServerParameters(command=str(AGENT), args=["proxy", "--", *TILL], env=environment(server))
        async with Client(named) as client:
            await client.call_tool("count")

    asyncio.run(play())
    (plan,) = server.call("viewer", "GET", "/plans?prefix=mcp-unnamed-")["items"]
    (started,) = PlanDriver(server, plan["plan_id"], "agent").events("attempt.started")
    assert started["data"]["tool"].startswith("unnamed-")


def test_a_task_is_running_until_the_host_learns_how_it_ended(server):
    name, sent = next(_names), {"content": [{"type": "text", "text": "Sent"}]}
    words = [AGENT, "proxy", "--name", name, "--", sys.executable, Path(__file__).with_name("tasks_server.py")]
    with subprocess.Popen(words, env=environment(server), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as proxy:

        def state_after(method, **params):
            proxy.stdin.write(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
            )
            proxy.stdin.flush()
            assert "result" in json.loads(proxy.stdout.readline())
            return list(run_of(server, name).states().values())[-1]

        for form, method, answer, state in (
            ({"task": {}}, "tasks/result", sent, "succeeded"),
            ({}, "tasks/get", {"status": "completed", "result": sent}, "succeeded"),
            ({}, "tasks/get", {"status": "failed", "error": {"message": "It bounced"}}, "in_doubt"),
            ({}, "tasks/get", {"status": "working"}, "running"),
        ):
            assert state_after("tools/call", name="send", arguments={"answer": answer}, **form) == "running"
            assert state_after(method, taskId="t") == state
    assert list(run_of(server, name).states().values())[-1] == "in_doubt"


def test_each_call_keeps_the_trace_that_its_host_gave_it(server):
    name, parents = next(_names), [f"00-{digit * 32}-{digit * 16}-01" for digit in "12"]

    async def play():
        async with host(server, "--name", name) as client:
            for traceparent in parents:
                await client.call_tool("count", meta={"traceparent": traceparent})

    asyncio.run(play())
    assert [event["data"]["traceparent"] for event in run_of(server, name).events("version.proposed")[1:]] == parents
