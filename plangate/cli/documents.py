"""Commands on plan documents."""

import json
from pathlib import Path
from typing import BinaryIO

import click

from plangate.cli.database import set_up
from plans.core.base import formatting
from plans.core.base.parsing import MAX_BYTES, Syntax
from plans.core.base.problems import InvalidDocument, Problem
from plans.core.plan.document import Document
from plans.core.policy.document import Policy
from plans.core.policy.loading import load_policy


def contents(file: BinaryIO) -> tuple[bytes, Syntax | None]:
    """A file's bytes, up to just past the limit, and its syntax if its name gives one."""
    by_suffix: dict[str, Syntax] = {".yaml": "yaml", ".yml": "yaml", ".json": "json"}
    return file.read(MAX_BYTES + 1), by_suffix.get(Path(file.name).suffix.lower())


def print_problems(file: BinaryIO, problems: list[Problem], *, err: bool = False) -> None:
    for problem in problems:
        click.echo(f"{file.name}: {problem.severity} {problem.code}: {problem}", err=err)


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--json", "as_json", is_flag=True, help="Print the report as the API gives it.")
@click.option("--policy", "policy_file", type=click.File("rb"), help="Use this policy, not the one in force.")
@click.option("--agent", default="", help="Validate with this agent's capabilities.")
def validate(file: BinaryIO, as_json: bool, policy_file: BinaryIO | None, agent: str) -> None:
    """Find the problems in a plan. Exits 1 if it is invalid."""
    set_up()
    from plans.runtime.actions import submit_plan

    report = submit_plan.validate(*contents(file), agent, _policy(policy_file) if policy_file else None)
    if as_json:
        click.echo(json.dumps(report.as_json(), indent=2, ensure_ascii=False))
    else:
        print_problems(file, report.problems)
        if report.valid and report.graph:
            path = report.graph.critical_path
            time = f", about {formatting.duration(path.seconds)}" if path.seconds else ""
            click.echo(
                f"{file.name} is valid. Steps: {len(report.graph.nodes)}. Critical path: {len(path.steps)}{time}."
            )
    raise SystemExit(0 if report.valid else 1)


@click.command()
@click.option("--policy", is_flag=True, help="Print the policy's schema instead.")
def schema(policy: bool) -> None:
    """Print the JSON Schema of a plan document."""
    described = (Policy if policy else Document).model_json_schema()
    click.echo(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **described}, indent=2))


def _policy(file: BinaryIO) -> Policy:
    try:
        return load_policy(*contents(file))
    except InvalidDocument as error:
        print_problems(file, error.problems, err=True)
        raise SystemExit(1) from None
