import asyncio
from datetime import date

from agents import Agent, RunContextWrapper, Runner, RunState, function_tool, set_trace_processors
from agents.testing import ScriptedModel, assistant_message, function_call

from plangate_client.adapters.openai_agents import apply_decisions, gate_tools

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
