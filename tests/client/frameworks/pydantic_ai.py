from datetime import date

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext, ToolReturn
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from plangate_client.adapters.pydantic_ai import Plangate
from tests.client import kettle


def run(calls, function, state=None, **options):
    def model(messages, _):
        asks = [ToolCallPart("refund", args, id) for id, args in calls.items()]
        return ModelResponse(asks if len(messages) == 1 else [TextPart("Done")])

    agent = Agent(FunctionModel(model), output_type=[str, DeferredToolRequests], capabilities=[Plangate(**options)])

    @agent.tool
    def refund(ctx: RunContext, amount: int, on: date = date(2031, 1, 1)) -> str:
        return function(amount, on)

    if state:
        history, go_on = ModelMessagesTypeAdapter.validate_json(state[0]), dict.fromkeys(state[1], True)
        result = agent.run_sync(message_history=history, deferred_tool_results=DeferredToolResults(approvals=go_on))
    else:
        result = agent.run_sync("Settle it")
    if isinstance(result.output, DeferredToolRequests):
        assert all(each["gate_url"] for each in result.output.metadata.values())
        return None, (result.all_messages_json(), list(result.output.metadata))
    parts = [part for message in result.all_messages() for part in message.parts]
    return {part.tool_call_id: part.content for part in parts if isinstance(part, ToolReturnPart)}, None


def tell_kettle(**options):
    def get_order(order_id: str):
        return ToolReturn(kettle.ORDER, content=kettle.ASIDE)

    def refund_item(order_id: str, amount: int) -> str:
        return "Refunded"

    (_, greeting), (_, welcome) = kettle.EARLIER
    turns = [
        [*([TextPart(text)] if text else []), ToolCallPart(name, args, id)] for id, text, name, args in kettle.TURNS
    ]
    replies = iter([[TextPart(welcome)], *turns, [TextPart("Done")]])
    model = FunctionModel(lambda *_: ModelResponse(next(replies)))
    agent = Agent(
        model, system_prompt=kettle.SYSTEM, tools=[get_order, refund_item], capabilities=[Plangate(**options)]
    )
    result = agent.run_sync(kettle.COMPLAINT, message_history=agent.run_sync(greeting).all_messages())
    parts = [part for message in result.all_messages() for part in message.parts]
    return [part.content for part in parts if isinstance(part, ToolReturnPart)]
