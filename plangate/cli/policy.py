import io
import json
from typing import Any, BinaryIO

import click
import yaml
from yamlcore import CoreDumper

from plangate.cli.database import set_up
from plangate.cli.documents import contents, print_problems
from plans.core.analysis.policy_tests import load_tested
from plans.core.base.parsing import with_lines
from plans.core.base.problems import InvalidDocument, suggestion
from plans.core.policy.loading import load_policy
from plans.errors import Unusable

_WHY = click.option("--why", default="", help="The reason, which is kept with the version.")


@click.group()
def policy() -> None:
    """Try, apply, show, restore or draft the policy."""


@policy.command()
@click.argument("file", type=click.File("rb"))
@_WHY
def apply(file: BinaryIO, why: str) -> None:
    """Put a policy in force. It reaches every call that has not been claimed."""
    set_up()
    _apply(file, why)


@policy.command("try")
@click.argument("file", type=click.File("rb"))
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
@click.option("--strict", is_flag=True, help="Exit 1 if anything is loosened.")
def try_(file: BinaryIO, as_json: bool, strict: bool) -> None:
    """Say what a policy would change for the calls of the last 30 days and those that wait. Nothing is applied."""
    set_up()
    from approvals.policy_admin.policy_warnings import policy_warnings
    from plangate.cli.trial import print_trial, run_with_progress
    from plans.trial.report import Trial

    raw, syntax = contents(file)
    try:
        trial = Trial(load_tested(raw, syntax))
    except InvalidDocument as error:
        print_problems(file, error.problems, err=True)
        raise click.ClickException("The policy would be refused.") from None
    print_problems(file, with_lines(policy_warnings(trial.policy, raw.decode(), trial.against.policy), raw), err=True)
    run_with_progress(trial)
    if as_json:
        click.echo(json.dumps(trial.as_json()))
    else:
        print_trial(trial)
    raise SystemExit(1 if strict and trial.loosens else 0)


@policy.command()
@click.argument("number", type=int, required=False)
def show(number: int | None) -> None:
    """Print the policy in force, or the version with this NUMBER, as it was written."""
    set_up()
    from plans.models.in_force import in_force

    click.echo((in_force().text if number is None else _text_of(number)).rstrip("\r\n"))


@policy.command()
@click.argument("number", type=int)
@_WHY
def restore(number: int, why: str) -> None:
    """Apply the version with this NUMBER again, whole, as a new one."""
    set_up()
    file = io.BytesIO(_text_of(number).encode())
    file.name = f"v{number}"
    _apply(file, why or f"Restore v{number}.")


def _apply(file: BinaryIO, why: str) -> None:
    from approvals.policy_admin.policy_warnings import policy_warnings
    from plans.models.in_force import in_force
    from plans.runtime.actions.apply_policy import apply_policy

    was = in_force().policy
    try:
        applied = apply_policy(*contents(file), why.strip())
    except InvalidDocument as error:
        print_problems(file, error.problems, err=True)
        raise click.ClickException("The policy was refused, and the one in force stays.") from None
    warnings = policy_warnings(applied.policy, applied.text, was)
    print_problems(file, with_lines(warnings, applied.text.encode()), err=True)
    click.echo(
        f"Policy v{applied.number} is in force. Tools: {len(applied.policy.tools)}. Rules: {len(applied.policy.rules)}."
    )
    if was.edited_by != applied.policy.edited_by == "nobody":
        click.echo("Admins can no longer edit it in the browser. To let them, add `edited_by: one_admin`.")


def _text_of(number: int) -> str:
    from plans.models import PolicyVersion

    if found := PolicyVersion.objects.filter(number=number).first():
        return found.text
    raise click.ClickException(f"There is no policy v{number}.")


@policy.command()
@click.option("--agent", help="The user whose token the hooks hold. Default: assistant, unless the policy has some.")
def template(agent: str | None) -> None:
    """Print the policy in force, with the newest template for Claude Code and Codex in it. Nothing is applied."""
    set_up()
    from plangate.assistant_template import TemplateMerge
    from plans.models.in_force import in_force

    merge = TemplateMerge(in_force().text)
    try:
        click.echo(merge.merge(agent or (None if merge.has_copy else "assistant")).text, nl=False)
    except Unusable as error:
        raise click.ClickException(str(error)) from None
    if merge.kept:
        click.echo(f"These differ from the template, and stay as you wrote them: {', '.join(merge.kept)}.", err=True)


@policy.command()
@click.argument("server")
@click.option("--policy", "file", type=click.File("rb"), help="Find the server in this policy, not the one in force.")
@click.option("--schemas", is_flag=True, help="Include each tool's `args_schema`.")
def draft(server: str, file: BinaryIO | None, schemas: bool) -> None:
    """Print a policy entry for each tool of a SERVER in mcp_servers. Nothing is applied."""
    set_up()
    from plans.models.in_force import in_force
    from plans.tools import mcp
    from plans.tools.outcomes import Unavailable

    try:
        servers = (load_policy(*contents(file)) if file else in_force().policy).mcp_servers
        if server not in servers:
            raise click.ClickException(f"'{server}' is not among the mcp_servers.{suggestion(server, servers)}")
        tools = mcp.draft_entries(server, servers[server])
    except InvalidDocument as error:
        assert file
        print_problems(file, error.problems, err=True)
        raise SystemExit(1) from None
    except Unavailable as error:
        raise click.ClickException(str(error)) from None
    click.echo(
        "# A tool is `read` here if its server says so, and otherwise `high`. Check each before you apply it.\ntools:"
    )
    for name, entry in tools.items():
        brief = entry if schemas else {key: value for key, value in entry.items() if key != "args_schema"}
        doubt = "  # unchecked: its server says so" if entry["risk"] == "read" else ""
        options: dict[str, Any] = {
            "sort_keys": False,
            "allow_unicode": True,
            "default_flow_style": True,
            "width": 10**6,
        }
        click.echo(f"  {yaml.dump({name: brief}, Dumper=CoreDumper, **options).strip()[1:-1]}{doubt}")
