import asyncio
from datetime import date

from agents import Agent, AgentHooks, RunContextWrapper, Runner, RunState, function_tool, set_trace_processors
from agents.testing import ScriptedModel, assistant_message, function_call

from plangate_client.adapters.openai_agents import apply_decisions, gate_tools
from tests.client import kettle

set_trace_processors([])


def run(calls, function, state=None, tool_options=None, **options):
    @function_tool(**tool_options or {})
    def refund(context: RunContextWrapper, amount: int, on: date = date(2031, 1, 1)) -> str:
        return function(amount, on)

    asks = [function_call("refund", args, call_id=id) for id, args in calls.items()]
    model = ScriptedModel([[assistant_message("Done")]] if state else [asks, [assistant_message("Done")]])
    agent = gate_tools(Agent("Clerk", model=model, tools=[refund]), **options)

    async def go():
        if not state:
            return await Runner.run(agent, "Settle it")
        await apply_decisions(paused := await RunState.from_string(agent, state))
        return await Runner.run(agent, paused)

    result = asyncio.run(go())
    if result.interruptions:
        return None, result.to_state().to_string()
    items = result.to_input_list()
    return {item["call_id"]: item["output"] for item in items if item.get("type") == "function_call_output"}, None


class Listening(AgentHooks):
    def __init__(self):
        self.results, self.replies = [], 0

    async def on_tool_end(self, context, agent, tool, result):
        self.results.append(result)

    async def on_llm_end(self, context, agent, response):
        self.replies += 1


def tell_kettle(**options):
    @function_tool
    def get_order(order_id: str) -> dict:
        return kettle.ORDER

    @function_tool
    def refund_item(order_id: str, amount: int) -> str:
        return "Refunded"

    turns = [
        [*([assistant_message(text)] if text else []), function_call(name, args, call_id=id)]
        for id, text, name, args in kettle.TURNS
    ]
    model = ScriptedModel([*turns, [assistant_message("Done")]])
    agent = gate_tools(Agent("Clerk", model=model, tools=[get_order, refund_item], hooks=Listening()), **options)
    said = [("system", kettle.SYSTEM), *kettle.EARLIER, ("user", [{"type": "input_text", "text": kettle.COMPLAINT}])]
    asyncio.run(Runner.run(agent, [{"role": role, "content": content} for role, content in said]))
    assert agent.hooks.replies == 4  # its own hooks still work
    return agent.hooks.results
