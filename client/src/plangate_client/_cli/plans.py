"""Commands on plans."""

import json
from typing import Any, BinaryIO

import click

from plangate_client._cli.output import Exit, exit_status, json_option, problem_lines, show, show_event, show_plan
from plangate_client._client import Client
from plangate_client._deadline import Deadline
from plangate_client.errors import PlangateError, WaitTimeout
from plangate_client.models import Plan

_file = click.argument("file", type=click.File("rb"))
_timeout = click.option("--timeout", type=click.FloatRange(0), help="Seconds to follow for. Default: no limit.")


@click.command()
@_file
@json_option
def validate(file: BinaryIO) -> None:
    """Find the problems in a plan, and store nothing."""
    report = Client().validate(file.read())
    show(report, [*problem_lines(report.problems), f"{file.name} is {'valid' if report.valid else 'invalid'}."])
    raise SystemExit(Exit.DONE if report.valid else Exit.REFUSED)


@click.command()
@_file
@click.option("--follow", "following", is_flag=True, help="Then follow it.")
@_timeout
@json_option
def submit(file: BinaryIO, following: bool, timeout: float | None) -> None:
    """Submit a plan, in JSON or YAML. A FILE of - is standard input."""
    client = Client()
    plan = client.submit(file.read())
    if following:
        click.echo(f"Following {plan.url}", err=True)
    _end_with(_follow(client, plan.plan_id, timeout) if following else plan)


@click.command()
@click.argument("plan_id")
@json_option
def status(plan_id: str) -> None:
    """Show a plan's steps and open triggers."""
    _end_with(Client().plan(plan_id))


@click.command()
@click.argument("plan_id")
@_timeout
@json_option
def follow(plan_id: str, timeout: float | None) -> None:
    """Print a plan's events until it ends or needs a replan."""
    _end_with(_follow(Client(), plan_id, timeout))


@click.command()
@click.argument("plan_id")
@click.argument("evidence")
@click.option("--reason", default="new_information", show_default=True)
@click.option("--step", "steps", multiple=True, help="A step that it puts in question.")
@click.option("--assumption", "assumptions", multiple=True, help="An assumption that it puts in question.")
@json_option
def trigger(plan_id: str, evidence: str, reason: str, steps: tuple[str, ...], assumptions: tuple[str, ...]) -> None:
    """Report a reason to replan."""
    raised = Client().raise_trigger(plan_id, reason, evidence, steps=steps, assumptions=assumptions)
    show(raised, [f"Trigger {raised.id} holds: {', '.join(raised.scope) or 'no step'}"])


@click.command()
@click.argument("plan_id")
@_file
@click.option("--why", required=True, help="The reason, for reviewers and the ledger.")
@click.option("--base-version", type=int, help="Default: the active version, or else the latest.")
@click.option("--resolves", type=int, multiple=True, help="A trigger that it answers. Default: all that are open.")
@json_option
def replan(plan_id: str, file: BinaryIO, why: str, base_version: int | None, resolves: tuple[int, ...]) -> None:
    """Propose a new version. FILE holds a whole plan, or a list of changes."""
    client, content = Client(), _read(file)
    plan = client.plan(plan_id)
    proposed = client.replan(
        plan_id,
        base_version=base_version or plan.version or plan.latest_version,
        why=why,
        resolves=resolves or [trigger.id for trigger in plan.triggers],
        **{"patch" if isinstance(content, list) else "plan": content},
    )
    fates = ("added", "removed", "changed", "invalidated", "kept")
    changes = (f"  {fate}: {', '.join(ids)}" for fate in fates if (ids := getattr(proposed.diff, fate)))
    show(proposed, [f"{plan_id} v{proposed.version}: {proposed.state}", *changes, *problem_lines(proposed.warnings)])


@click.command()
@click.argument("plan_id")
@click.option("--reason", default="")
@json_option
def cancel(plan_id: str, reason: str) -> None:
    """Cancel a plan."""
    show_plan(Client().cancel(plan_id, reason))


def _follow(client: Client, plan_id: str, timeout: float | None) -> Plan:
    deadline, after, rested = Deadline(timeout), 0, None
    while True:
        events = client.events(plan_id, after, wait=0 if rested or not after else deadline.next_poll())
        for event in events:
            show_event(event)
            after = event.seq
        if rested:
            return rested
        if deadline.has_passed or any(event.type.startswith(("plan.", "version.")) for event in events):
            try:
                rested = client.wait(plan_id, timeout=0)
            except WaitTimeout:
                if deadline.has_passed:
                    raise WaitTimeout("timeout", f"The plan has not ended after {timeout:g} s.") from None


def _end_with(plan: Plan) -> None:
    show_plan(plan)
    raise SystemExit(exit_status(plan))


def _read(file: BinaryIO) -> Any:
    """YAML 1.2, as the server reads it: in 1.1, `no` would turn into false on the way."""
    import yaml
    from yamlcore import CoreLoader

    raw = file.read()
    try:
        return json.loads(raw) if file.name.endswith(".json") else yaml.load(raw, CoreLoader)  # noqa: S506 - plain data
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise PlangateError("syntax", f"{file.name} cannot be read: {' '.join(str(error).split())}") from None
