"""The agent's side of Plangate as an MCP server. It has no way to decide a gate."""

from collections.abc import Awaitable
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from plangate_client import results
from plangate_client._async_client import AsyncClient
from plangate_client._feedback import FeedbackQueue
from plangate_client._prompts import PATCH_FORMAT, PLAN_FORMAT
from plangate_client.errors import PlangateError, WaitTimeout
from plangate_client.models import Feedback

Wait = Annotated[float, Field(ge=0, le=50, description="Seconds to wait.")]
Outcome = Literal["succeeded", "retryable", "business", "partial", "escalate", "unknown"]

_FAILURES = {
    failure.kind: failure
    for failure in (
        results.RetryableError,
        results.BusinessError,
        results.PartialResult,
        results.Escalate,
        results.UnknownOutcome,
    )
}
_READS = ToolAnnotations(read_only_hint=True)
_INSTRUCTIONS = """\
Plangate has people review plans and approve risky steps. List the tools, write a plan, validate it and submit it.
Give the user the address of each open gate: only a person can decide one. Plangate runs some steps itself.
Claim each of the others, do it with exactly the claimed arguments, and report. Never do a step that you have not
claimed. When the plan has open triggers, replan. `feedback` is what people have said to you: act on it."""


def build_server(client: AsyncClient) -> MCPServer:
    server = MCPServer("plangate", instructions=_INSTRUCTIONS, log_level="WARNING")
    feedback = FeedbackQueue()

    def new_among(said: list[dict[str, Any]]) -> list[str]:
        feedback.add(msgspec.convert(said, list[Feedback]))
        return [each.text for each in feedback.take()]

    @server.tool(annotations=_READS)
    async def tools() -> dict[str, Any]:
        """List the tools that a plan may use, with their risk, their arguments and who runs them."""
        return {"tools": await _answer(client.tools())}

    @server.tool(annotations=_READS)
    async def validate(plan: dict[str, Any]) -> dict[str, Any]:
        """Find the problems in a plan, and store nothing. `submit` describes the format."""
        return dict(await _answer(client.validate(plan)))

    @server.tool(description=f"Submit a plan.\n\n{PLAN_FORMAT}")
    async def submit(plan: dict[str, Any]) -> dict[str, Any]:
        return await status((await _answer(client.submit(plan)))["plan_id"])

    @server.tool(annotations=_READS)
    async def status(plan_id: str, wait: Wait = 0) -> dict[str, Any]:
        """A plan's steps, outputs, triggers and open gates. `wait` first waits for it to end or need a replan."""
        if wait:
            await _answer(_rest(client, plan_id, wait))
        plan, gates = await _answer(client.plan(plan_id)), await _answer(client.gates(plan_id, "open"))
        return {**plan, "gates": gates, "feedback": new_among(plan["feedback"])}

    @server.tool()
    async def claim(plan_id: str, step_id: str | None = None, wait: Wait = 0) -> dict[str, Any]:
        """Start a step that is ready for you, if there is one. Use its `args`, which a person may have edited."""
        claimed = await _answer(client.claim(plan_id, step_id, wait=wait))
        said = new_among(claimed.pop("feedback") if claimed else await _feedback_on(client, plan_id))
        return {"claim": claimed} | ({"feedback": said} if said else {})

    @server.tool()
    async def report(attempt_id: int, outcome: Outcome, output: Any = None, message: str = "") -> dict[str, Any]:
        """Report on a claimed step.

        retryable: nothing happened, and another try may work. business: nothing happened, and it would fail again.
        partial: part of it happened. escalate: `message` is a question for a person. unknown: it may have happened.
        """
        result = results.ToolResult(output) if outcome == "succeeded" else _FAILURES[outcome](message, output=output)
        return dict(await _answer(client.report(attempt_id, result)))

    @server.tool(
        description=f"Propose a new version. `resolves` lists the open triggers that it answers.\n\n{PATCH_FORMAT}"
    )
    async def replan(
        plan_id: str, base_version: int, why: str, patch: list[dict[str, Any]], resolves: list[int] | None = None
    ) -> dict[str, Any]:
        proposal = client.replan(plan_id, base_version=base_version, why=why, resolves=resolves or (), patch=patch)
        return dict(await _answer(proposal))

    @server.tool()
    async def ask_for_allowance(
        plan_id: str,
        tool: str,
        args: dict[str, dict[str, Any]],
        max_calls: int,
        expires: str,
        why: str,
        max_total: dict[str, float] | None = None,
    ) -> dict[str, Any]:
        """Ask people to approve many calls of a tool that has `allowances`, at once. `expires` is such as 30m or 2h.

        `args` bounds each argument, and one with no bound must be absent: {"equals": V}, {"one_of": [...]},
        {"min": A, "max": B}, {"under": PATH}, {"commands": ["git status"]} or {"any": true}.
        """
        limits: dict[str, Any] = {"max_calls": max_calls, "expires": expires, "max_total": max_total}
        return dict(await _answer(client.ask_for_allowance(plan_id, tool, args, why=why, **limits)))

    return server


async def _feedback_on(client: AsyncClient, plan_id: str) -> list[dict[str, Any]]:
    with suppress(PlangateError):  # a delegate may claim from a plan that it cannot read
        return list(msgspec.to_builtins((await client.plan(plan_id)).feedback))
    return []


async def _rest(client: AsyncClient, plan_id: str, seconds: float) -> None:
    with suppress(WaitTimeout):
        await client.wait(plan_id, timeout=seconds)


async def _answer(request: Awaitable[Any]) -> Any:
    try:
        return msgspec.to_builtins(await request)
    except PlangateError as error:
        raise ToolError("\n".join(map(str, error.problems)) or f"{error.code}: {error}") from None
