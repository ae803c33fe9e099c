"""Run with PLANGATE_TOKEN set. The model is scripted, so that no API key is needed, and no money moves."""

import secrets

from agents import Agent, RunConfig, Runner, ToolCallOutputItem, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from plangate_client import Run
from plangate_client.adapters.openai_agents import gate_tools


@function_tool
def refund(order_id: str, amount: float) -> str:
    """Refund part or all of an order."""
    return f"Refunded {amount} on {order_id}"


def scripted_model() -> ScriptedModel:
    calls = [
        function_call("refund", {"order_id": order_id, "amount": amount}, call_id=secrets.token_hex(8))
        for order_id, amount in (("W1042", 142.5), ("W1043", 900))
    ]
    return ScriptedModel([calls, [assistant_message("Both are dealt with.")]])


def main() -> None:
    agent = gate_tools(Agent("Clerk", model=scripted_model(), tools=[refund]))
    request = "Refund orders W1042 and W1043"
    with Run(request):
        result = Runner.run_sync(agent, request, run_config=RunConfig(tracing_disabled=True))
    for item in result.new_items:
        if isinstance(item, ToolCallOutputItem):
            print(item.output)


if __name__ == "__main__":
    main()
