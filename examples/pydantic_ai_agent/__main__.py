"""Run with PLANGATE_TOKEN set. The model is scripted, so that no API key is needed, and no money moves."""

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from plangate_client.adapters.pydantic_ai import Plangate


def refund(order_id: str, amount: float) -> str:
    """Refund part or all of an order."""
    return f"Refunded {amount} on {order_id}"


def scripted_model(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    if results := [str(part.content) for part in messages[-1].parts if isinstance(part, ToolReturnPart)]:
        return ModelResponse([TextPart("\n".join(results))])
    orders = (("W1042", 142.5), ("W1043", 900))
    return ModelResponse([ToolCallPart("refund", {"order_id": id, "amount": amount}) for id, amount in orders])


def main() -> None:
    agent = Agent(FunctionModel(scripted_model), tools=[refund], capabilities=[Plangate()])
    print(agent.run_sync("Refund orders W1042 and W1043").output)


if __name__ == "__main__":
    main()
