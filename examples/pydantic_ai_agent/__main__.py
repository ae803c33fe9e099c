"""Run with PLANGATE_TOKEN set. The test model needs no API key and makes up the arguments. No money moves."""

import asyncio

from pydantic_ai import Agent, RunContext
from pydantic_ai.models.test import TestModel

from plangate_client import Run, guard

agent = Agent(TestModel(), deps_type=str)


@agent.tool
@guard(exclude=["ctx"], on_refusal=str)  # the model reads the reviewer's reason as the tool's result
async def refund(ctx: RunContext[str], order_id: str, amount: float) -> str:
    """Refund part or all of an order."""
    return f"{ctx.deps} refunded {amount} on {order_id}"


async def main() -> None:
    request = "Refund order W1042"
    async with Run(request):
        result = await agent.run(request, deps="The example shop")
    print(result.output)


if __name__ == "__main__":
    asyncio.run(main())
