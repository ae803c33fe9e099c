"""Run with PLANGATE_TOKEN set. The model is scripted, so that no API key is needed, and no money moves."""

from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool

from plangate_client.adapters.langchain import PlangateMiddleware


@tool
def refund(order_id: str, amount: float) -> str:
    """Refund part or all of an order."""
    return f"Refunded {amount} on {order_id}"


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self


def scripted_model() -> ScriptedModel:
    calls = [
        {"id": order_id, "name": "refund", "args": {"order_id": order_id, "amount": amount}}
        for order_id, amount in (("W1042", 142.5), ("W1043", 900))
    ]
    return ScriptedModel(messages=iter([AIMessage("", tool_calls=calls), AIMessage("Both are dealt with.")]))


def main() -> None:
    agent = create_agent(scripted_model(), [refund], middleware=[PlangateMiddleware()])
    state = agent.invoke({"messages": [HumanMessage("Refund orders W1042 and W1043")]})
    for message in state["messages"]:
        if isinstance(message, ToolMessage):
            print(message.text)


if __name__ == "__main__":
    main()
