"""What the commands print, and how they exit."""

import json
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import click
import msgspec

from plangate_client.errors import ApiError, PlangateError, Unavailable, WaitTimeout
from plangate_client.models import Event, Plan, Problem


class Exit(IntEnum):
    DONE = 0
    REFUSED = 1
    PLAN_FAILED = 3
    NEEDS_REPLAN = 4
    TIMED_OUT = 5
    NO_SERVER = 6


json_option = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update(json=value),
    help="Print JSON, one object to a line.",
)


def show(value: Any, lines: Iterable[str], *, err: bool = False) -> None:
    if click.get_current_context().meta.get("json"):
        click.echo(json.dumps(msgspec.to_builtins(value)))
    else:
        for line in lines:
            click.echo(printable(line), err=err)


def printable(text: str) -> str:
    """Plans and models write some of this text, and must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def show_plan(plan: Plan) -> None:
    width = max((len(step.id) for step in plan.steps), default=0)
    steps = (f"  {step.id:{width}}  {step.state:16}  {step.why or ''}".rstrip() for step in plan.steps)
    triggers = (f"Trigger {trigger.id}, {trigger.reason}: {trigger.evidence}" for trigger in plan.triggers)
    heading = f"{plan.plan_id} v{plan.version or plan.latest_version}: {plan.state}"
    show(plan, [heading, *steps, *triggers, *(each.text for each in plan.feedback), plan.url])


def show_event(event: Event) -> None:
    data = event.data or {}
    keys = ("summary", "message", "evidence", "why", "comment", "text")
    detail = next((data[key] for key in keys if data.get(key)), "")
    show(event, ["  ".join(filter(None, [event.at[11:19], event.type, event.step, str(detail)]))])


def show_error(error: PlangateError) -> None:
    lines = [f"Error: {error}", *problem_lines(error.problems)]
    if isinstance(error, ApiError) and error.problems:  # its message only repeats them
        lines[0] = "Error: Plangate refused this."
    show({"code": error.code, "message": error.message, "problems": error.problems}, lines, err=True)


def problem_lines(problems: Iterable[Problem]) -> list[str]:
    return [f"{f'line {problem.line}: ' if problem.line else ''}{problem.severity} {problem}" for problem in problems]


def exit_status(outcome: Plan | PlangateError) -> Exit:
    match outcome:
        case Plan(state="failed" | "cancelled"):
            return Exit.PLAN_FAILED
        case Plan(state="needs_replan"):
            return Exit.NEEDS_REPLAN
        case Plan():
            return Exit.DONE
        case WaitTimeout():
            return Exit.TIMED_OUT
        case Unavailable() | ApiError(status=401 | 500):
            return Exit.NO_SERVER
    return Exit.REFUSED
