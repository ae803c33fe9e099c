import asyncio
import copy
import json
from datetime import date

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from plangate_client.adapters.langchain import PlangateMiddleware
from tests.client import kettle


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def thread_of(calls):
    return next(iter(calls))


def run(calls, function, state=None, awaited=False, **options):
    @tool
    def refund(amount: int, runtime: ToolRuntime, on: date = date(2031, 1, 1)) -> str:
        """Refund."""
        return function(amount, on)

    saver = InMemorySaver()
    thread, storage, writes, blobs = copy.deepcopy(state) or (thread_of(calls), {}, {}, {})
    saver.storage[thread].update(storage)
    saver.writes.update(writes)
    saver.blobs.update(blobs)
    asks = AIMessage("", tool_calls=[{"id": id, "name": "refund", "args": args} for id, args in calls.items()])
    model = Scripted(messages=iter([AIMessage("Done")] if state else [asks, AIMessage("Done")]))
    agent = create_agent(model, [refund], middleware=[PlangateMiddleware(**options)], checkpointer=saver)
    given = None if state else {"messages": ["Settle it"]}, {"configurable": {"thread_id": thread}}
    result = asyncio.run(agent.ainvoke(*given)) if awaited else agent.invoke(*given)
    if "__interrupt__" in result:
        assert all(each.value["gate_url"] for each in result["__interrupt__"])
        return None, (thread, dict(saver.storage[thread]), dict(saver.writes), dict(saver.blobs))
    return {each.tool_call_id: each.text for each in result["messages"] if isinstance(each, ToolMessage)}, None


def tell_kettle(**options):
    @tool
    def get_order(order_id: str, runtime: ToolRuntime) -> Command:
        """Read an order."""
        result = ToolMessage(json.dumps(kettle.ORDER), tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [result, HumanMessage(kettle.ASIDE)]})

    @tool
    def refund_item(order_id: str, amount: int) -> str:
        """Refund."""
        return "Refunded"

    turns = [
        AIMessage(text, tool_calls=[{"id": id, "name": name, "args": args}]) for id, text, name, args in kettle.TURNS
    ]
    model = Scripted(messages=iter([*turns, AIMessage("Done")]))
    agent = create_agent(model, [get_order, refund_item], middleware=[PlangateMiddleware(**options)])
    result = agent.invoke({"messages": [("system", kettle.SYSTEM), *kettle.EARLIER, ("user", kettle.COMPLAINT)]})
    return [each.text for each in result["messages"] if isinstance(each, ToolMessage)]
