"""The commands that need an extra, and import it only when they are run."""

import asyncio
import json
import os
import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from plangate_client._async_client import AsyncClient
from plangate_client._cli.output import exit_status, json_option, printable, show, show_plan
from plangate_client.errors import ApiError
from plangate_client.models import Plan

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from plangate_client.planner import Planner


@click.command()
def mcp() -> None:
    """Serve the agent's side of Plangate to an MCP host, over stdio."""
    require("mcp", extra="mcp")
    from plangate_client._mcp import build_server

    build_server(AsyncClient()).run("stdio")


def _facts(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if bare := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f"'{bare[0]}' is not NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)


@click.command()
@click.argument("goal")
@click.option("--model", required=True, help="PROVIDER:NAME as pydantic-ai knows it, or a name at --base-url.")
@click.option("--base-url", help="An OpenAI-compatible server, such as http://127.0.0.1:11434/v1.")
@click.option(
    "--fact", "facts", multiple=True, callback=_facts, metavar="NAME=VALUE", help="Something known to be true."
)
@click.option("--plan-id", help="The plan's id. If that plan exists, the planner goes on with it.")
@click.option("--dry-run", is_flag=True, help="Print the valid plan, and submit nothing.")
@click.option("--follow/--no-follow", default=True, help="Stay to think and replan until the plan ends (the default).")
@click.option("--max-rounds", "rounds", type=click.IntRange(1), help="Tries for each plan or patch. Default: 5.")
@click.option("--max-replans", "replans", type=click.IntRange(0), help="Default: 3.")
@click.option("--max-seconds", "seconds", type=click.FloatRange(0), help="The model's time in all. Default: 300.")
@click.option("--max-tokens", "tokens", type=click.IntRange(1), help="Tokens in all. Default: 200000.")
@click.option("--max-reply-tokens", "reply_tokens", type=click.IntRange(1), help="Default: 4096.")
@json_option
def plan(
    goal: str,
    model: str,
    base_url: str | None,
    facts: dict[str, str],
    plan_id: str | None,
    dry_run: bool,
    follow: bool,
    **limits: Any,
) -> None:
    """Have a model plan GOAL, and submit the plan for review."""
    if not goal.strip():
        raise click.BadParameter("It is empty.", param_hint="GOAL")
    require("pydantic_ai", extra="planner")
    from plangate_client.planner import Limits, Planner

    client = AsyncClient()
    given = Limits(**{name: limit for name, limit in limits.items() if limit is not None})
    planner = Planner(client, _model(model, base_url), limits=given, ask=_ask if sys.stdin.isatty() else None)

    async def work() -> int:
        async with client:
            if dry_run:
                document = await planner.draft(goal, facts)
                show(document, json.dumps(document, indent=2, ensure_ascii=False).split("\n"))
                return 0
            current = await _existing(client, plan_id) or await _submit(client, planner, goal, facts, plan_id)
            show_plan(current)
            if follow and not current.has_ended:
                show_plan(current := await planner.see_through(current.plan_id))
            return exit_status(current)

    raise SystemExit(asyncio.run(work()))


async def _existing(client: AsyncClient, plan_id: str | None) -> Plan | None:
    try:
        return await client.plan(plan_id) if plan_id else None
    except ApiError as error:
        if error.status != 404:
            raise
        return None


async def _submit(client: AsyncClient, planner: "Planner", goal: str, facts: dict[str, str], id: str | None) -> Plan:
    document = await planner.draft(goal, facts)
    for name, text in (document.get("assumptions") or {}).items():
        click.echo(printable(f"Assumes {name}: {text}"), err=True)
    return await client.submit({**document, "plan_id": id})


def _model(name: str, base_url: str | None) -> "Model":
    from pydantic_ai.exceptions import UserError
    from pydantic_ai.models import infer_model
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    try:
        if base_url is None:
            return infer_model(name)
        # Not OPENAI_API_KEY, which would hand the key for one provider to another.
        key = os.environ.get("PLANGATE_MODEL_KEY") or "none"
        return OpenAIChatModel(name, provider=OpenAIProvider(base_url=base_url, api_key=key))
    except (UserError, ImportError) as error:
        raise click.BadParameter(str(error), param_hint="--model") from None


def _ask(question: str) -> str:
    return str(click.prompt(printable(question), prompt_suffix=" ", err=True))


def require(module: str, *, extra: str) -> None:
    if find_spec(module) is None:
        raise click.UsageError(f"This needs the `{extra}` extra. In Plangate's clone: pip install './client[{extra}]'")
