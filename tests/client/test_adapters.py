"""Each adapter in its real framework, with a scripted model."""

import asyncio
import pickle
import secrets
import socket
import subprocess
import sys
from datetime import date
from functools import partial

import pytest
from agents import (
    Agent,
    Runner,
    ToolGuardrailFunctionOutput,
    WebSearchTool,
    function_tool,
    handoff,
    tool_input_guardrail,
)
from agents.testing import ScriptedModel, assistant_message, function_call

from plangate_client import Client, Run, Unavailable, guard
from plangate_client.adapters import openai_agents as openai_adapter
from tests.client import kettle
from tests.client.frameworks import langchain, openai_agents, pydantic_ai
from tests.client.parts import aside, comment, decide, driver, edit_and_approve, gates, open_gate
from tests.support.services import free_port, until

pytestmark = [pytest.mark.slow, pytest.mark.once]

DAY = date(2031, 5, 6)
RUNS = {
    "langchain": langchain.run,
    "langchain-async": partial(langchain.run, awaited=True),
    "openai_agents": openai_agents.run,
    "pydantic_ai": pydantic_ai.run,
}
PAUSING = """
import pickle, sys
from tests.client.frameworks.{} import run
print(pickle.dumps(run({!r}, sys.exit, wait=0)[1]).hex())
"""

each_framework = pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)


@pytest.fixture(scope="module", autouse=True)
def policy(server):
    rule = {"id": "large", "tool": "refund", "when": "args.amount >= 100", "require": {}}
    server.apply_policy(tools={"refund": {"risk": "write"}, **kettle.TOOLS}, rules=[rule])


@pytest.fixture(autouse=True)
def stays_on_this_machine(agent_env, monkeypatch):
    look_up, others = socket.getaddrinfo, []

    def only_here(host, *args, **kwargs):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            others.append(host)
            raise OSError(host)
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_here)
    yield
    assert not others


class Till(list):
    def __call__(self, amount, on):
        self.append((amount, on))
        return f"Refunded {amount}"


def refunds(*amounts):
    return {secrets.token_hex(): {"amount": amount, "on": "2031-05-06"} for amount in amounts}


def review(server, approved, edited, rejected):
    gate = open_gate(server, amount=approved)
    assert gate["preview"]["args"] == {"amount": approved, "on": "2031-05-06"}
    decide(server, gate)
    edit_and_approve(server, open_gate(server, amount=edited), amount=7)
    decide(server, open_gate(server, amount=rejected), "reject", "Already refunded")


def assert_reviewed(calls, till, heard):
    approved, edited, rejected = (heard[id] for id in calls)
    assert (sorted(till), approved) == ([(7, DAY), (101, DAY)], "Refunded 101")
    assert edited.startswith("Refunded 7\n\nThe arguments were changed in review.")
    assert '{"amount": 7, "on": "2031-05-06"}' in edited
    assert rejected == "The call was not made. Rejected by reviewer: Already refunded"


@each_framework
def test_an_agent_that_blocks_hears_of_an_approval_an_edit_and_a_rejection(server, client, run):
    calls, till = refunds(101, 102, 103), Till()
    with Run("Settle") as settling:
        agent = aside(run, calls, till)
        review(server, 101, 102, 103)
        assert_reviewed(calls, till, agent.result(30)[0])
    plan = client.plan(settling.plan_id)
    assert (plan.state, len(plan.effects)) == ("succeeded", 2)


@pytest.mark.parametrize("name", ["langchain", "openai_agents", "pydantic_ai"])
def test_an_agent_that_paused_goes_on_in_another_process(server, start, name):
    calls, till = refunds(101, 102, 103), Till()
    printed, errors = start(sys.executable, "-c", PAUSING.format(name, calls)).communicate(timeout=90)
    assert printed, errors
    asked = gates(server, state="open")
    heard, state = RUNS[name](calls, till, pickle.loads(bytes.fromhex(printed)), wait=0)
    assert (heard, till, gates(server, state="open")) == (None, [], asked)  # resuming approves nothing
    review(server, 101, 102, 103)
    heard = RUNS[name](calls, till, state, wait=0)[0]
    assert_reviewed(calls, till, heard)
    replayed = RUNS[name](calls, till, state, wait=0)[0]
    assert (list(map(replayed.get, calls))[:2], len(till)) == (["Refunded 101", "Refunded 7"], 2)


@pytest.mark.parametrize("framework", [langchain, openai_agents, pydantic_ai], ids=lambda each: each.__name__)
def test_the_kettles_gate_has_its_evidence_and_the_model_hears_of_a_comment(server, framework):
    run = driver(server, secrets.token_hex(8))
    agent = aside(framework.tell_kettle, plan_id=run.id, on_behalf_of=lambda _: "customer-24")
    gate = open_gate(server, run.id)
    aside_as_sent = [("other", kettle.ASIDE)] if framework is langchain else []
    assert kettle.assert_evidence(run, gate)[3:] == [*aside_as_sent, ("assistant", kettle.REPLY)]
    run.post("/messages", {"on_behalf_of": "another"}, 409)
    comment(server, run.id, "Check the item next time")
    edit_and_approve(server, gate, amount=89)
    unread, _, refunded = agent.result(30)
    assert unread.startswith("The call was not made.")
    assert "get_order" in unread
    assert refunded.endswith("89}\n\nIn Plangate, reviewer commented on your work: Check the item next time")


@each_framework
def test_an_agent_inside_a_tool_has_no_user(client, run):
    @guard(tool="read")
    def ask_colleague():
        run(refunds(10), Till())

    with Run("Settle") as settling:
        ask_colleague()
    assert [(each.role, each.text) for each in client.messages(settling.plan_id)] == [("other", "Settle it")]


@each_framework
def test_a_call_that_needs_no_person_does_not_pause(run):
    calls = refunds(2)
    assert run(calls, Till(), wait=0) == (dict.fromkeys(calls, "Refunded 2"), None)


@each_framework
@pytest.mark.parametrize("wait", [None, 0])
@pytest.mark.parametrize("fault", ["down", "slow", "nonsense"])
def test_no_tool_runs_without_a_sound_answer(server, client, relay, run, wait, fault):
    def slowly(body):
        until(lambda: client.plan(plan_id).steps[0].state != "running")
        return body

    till, plan_id = Till(), secrets.token_hex(8)
    relay.spoil = {"/calls": [slowly if fault == "slow" else lambda _: b'{"state": "run"}']}
    url = f"http://127.0.0.1:{free_port()}" if fault == "down" else relay.url
    faulty = Client(url, server.tokens["agent"], retry_for=0)
    with pytest.raises(Exception) as raised:  # noqa: PT011 - a framework may wrap it
        run(refunds(3), till, client=faulty, plan_id=plan_id, wait=wait, timeout=0.1)
    assert Unavailable in (raised.type, type(raised.value.__cause__))
    assert not till


@each_framework
def test_a_write_that_raises_is_in_doubt(server, run):
    def breaks(*_):
        raise ConnectionResetError

    plan_id = secrets.token_hex(8)
    aside(run, refunds(4), breaks, plan_id=plan_id).exception(30)
    assert [gate["kind"] for gate in gates(server, plan_id)] == ["in_doubt"]


@each_framework
def test_an_edit_that_the_tool_would_ignore_runs_nothing(server, run):
    calls, till = refunds(104), Till()
    agent = aside(run, calls, till)
    edit_and_approve(server, open_gate(server, amount=104), dry_run=True)
    assert ("no parameter 'dry_run'" in agent.result(30)[0][next(iter(calls))], till) == (True, [])


@each_framework
def test_an_excluded_tool_is_not_asked_about(run):
    till = Till()
    run(refunds(900), till, exclude=["refund"])
    assert till == [(900, DAY)]


def test_openai_agents_gives_back_a_call_that_a_guardrail_stopped(server, client, monkeypatch):
    monkeypatch.setattr(openai_adapter, "_HOLD_SECONDS", 0.1)
    stop = tool_input_guardrail(lambda _: ToolGuardrailFunctionOutput.reject_content("No"))
    openai_agents.run(refunds(5), Till(), tool_options={"tool_input_guardrails": [stop]}, wait=0, plan_id="stopped")
    until(lambda: client.plan("stopped").steps[0].state == "ready")
    assert not gates(server, "stopped")


def test_openai_agents_puts_a_tool_that_timed_out_in_doubt(server):
    @function_tool(timeout=0.05)
    async def refund(amount: int, on: date):
        await asyncio.sleep(30)

    calls = [function_call("refund", args, call_id=id) for id, args in refunds(6).items()]
    model = ScriptedModel([calls, [assistant_message("Done")]])
    agent = openai_adapter.gate_tools(Agent("Clerk", model=model, tools=[refund]), plan_id="late")
    assert "timed out" in Runner.run_sync(agent, "Go").new_items[1].output
    assert [gate["kind"] for gate in gates(server, "late")] == ["in_doubt"]


@pytest.mark.parametrize(
    "reach",
    [
        lambda other: {"handoffs": [other]},
        lambda other: {"handoffs": [handoff(other)]},
        lambda other: {"tools": [other.as_tool("other", "")]},
    ],
)
def test_openai_agents_leaves_no_tool_within_reach_ungated(reach):
    other = Agent("Other", tools=[WebSearchTool()])
    with pytest.raises(TypeError, match="'web_search' cannot be gated"):
        openai_adapter.gate_tools(Agent("Clerk", **reach(other)))


def test_guarding_a_plain_function_imports_nothing_heavy():
    code = "import sys, plangate_client\n@plangate_client.guard\ndef pay(amount: float): ...\nprint(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"agents", "httpx", "langchain", "pydantic", "pydantic_ai"} & set(imported)


@pytest.mark.parametrize("example", ["langgraph_agent", "openai_agent", "pydantic_ai_agent"])
def test_the_example_runs_an_edit_and_hears_a_rejection(server, start, example):
    agent = start(sys.executable, "-m", f"plangate.examples.{example}")
    first, second = (open_gate(server, order_id=order_id) for order_id in ("W1042", "W1043"))
    edit_and_approve(server, first, amount=7.5)
    decide(server, second, "reject", "Already refunded")
    printed = agent.communicate(timeout=30)[0]
    assert "Refunded 7.5 on W1042" in printed
    assert "Rejected by reviewer: Already refunded" in printed
    assert first["plan_id"] == second["plan_id"]


@each_framework
def test_each_conversation_is_one_run_though_models_use_the_same_call_ids(client, run, monkeypatch):
    monkeypatch.setattr(langchain, "thread_of", lambda calls: secrets.token_hex())
    calls, till = {f"call_{n}": {"amount": n, "on": "2031-05-06"} for n in (8, 9)}, Till()
    before = {plan.plan_id for plan in client.plans()}
    for _ in range(2):
        run(calls, till)
    assert len(till) == 4
    assert [len(plan.steps) for plan in client.plans() if plan.plan_id not in before] == [2, 2]


@each_framework
def test_the_preview_has_the_tools_defaults(client, run):
    plan_id, till = secrets.token_hex(8), Till()
    run({secrets.token_hex(): {"amount": 6}}, till, plan_id=plan_id)
    assert (client.plan(plan_id).effects[0].args, till) == ({"amount": 6, "on": "2031-01-01"}, [(6, date(2031, 1, 1))])


def test_an_openai_agent_that_is_used_as_a_tool_shares_the_run(client):
    @function_tool
    def refund(amount: int) -> str:
        return "Refunded"

    def agent(name, tools, *calls):
        return Agent(name, model=ScriptedModel([*([call] for call in calls), [assistant_message("Done")]]), tools=tools)

    inner = agent("Inner", [refund], function_call("refund", {"amount": 1}, call_id="a"))
    asks = function_call("inner", {"input": "Go"}, call_id="a"), function_call("refund", {"amount": 2}, call_id="b")
    before = {plan.plan_id for plan in client.plans()}
    asyncio.run(
        Runner.run(openai_adapter.gate_tools(agent("Outer", [refund, inner.as_tool("inner", "")], *asks)), "Go")
    )
    (plan,) = (plan for plan in client.plans() if plan.plan_id not in before)
    assert len(plan.steps) == 2
    assert [each.role for each in client.messages(plan.plan_id) if each.text == "Go"] == ["other", "user"]
