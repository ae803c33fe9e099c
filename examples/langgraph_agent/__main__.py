"""Run with PLANGATE_TOKEN set. The model is scripted, so that no API key is needed, and no money moves."""

from typing import Any

from langchain_core.language_models import LanguageModelLike
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from plangate_client import Run, guard


@tool
@guard(on_refusal=str)  # the model reads the reviewer's reason as the tool's result
def refund(order_id: str, amount: float) -> str:
    """Refund part or all of an order."""
    return f"Refunded {amount} on {order_id}"


def build_agent(model: LanguageModelLike) -> Any:
    """For a real model, pass `chat_model.bind_tools([refund])`."""
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([refund]))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile()


def scripted_model() -> GenericFakeChatModel:
    calls = [
        {"id": order_id, "name": "refund", "args": {"order_id": order_id, "amount": amount}}
        for order_id, amount in (("W1042", 42.5), ("W1043", 900))
    ]
    return GenericFakeChatModel(messages=iter([AIMessage("", tool_calls=calls), AIMessage("Both are dealt with.")]))


def main() -> None:
    request = "Refund orders W1042 and W1043"
    with Run(request):
        state = build_agent(scripted_model()).invoke({"messages": [HumanMessage(request)]})
    for message in state["messages"]:
        if message.content:
            print(f"{message.type}: {message.content}")


if __name__ == "__main__":
    main()
