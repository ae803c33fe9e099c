"""`exec`: a command behind a gate."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

from plangate_client._attempt import current_claim
from plangate_client._cli.output import printable, show_error
from plangate_client._guard.decorator import guard
from plangate_client._guard.run import Run
from plangate_client.errors import PlangateError, Refused, WaitTimeout
from plangate_client.models import Feedback
from plangate_client.results import BusinessError, UnknownOutcome

# The other statuses are the command's own. These follow `timeout` and `env`.
TIMED_OUT, NOT_ASKED, REFUSED, NOT_STARTED = 124, 125, 126, 127


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option("--goal", help="What reviewers are told that it is for.")
@click.option("--tool", default="exec", show_default=True, help="Its name in the policy.")
@click.option("--plan-id", help="With the same id, a job that is run again picks up the same gate.")
@click.option("--wait", type=click.FloatRange(0), help="Seconds to wait for approval. Default: until the gate expires.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=3600,
    show_default=True,
    help="Seconds after which the command's outcome counts as unknown.",
)
def execute(
    command: tuple[str, ...], goal: str | None, tool: str, plan_id: str | None, wait: float | None, timeout: float
) -> None:
    """Run COMMAND once Plangate has cleared it. No shell reads it.

    \b
    Exit status: the command's own, or else 124 the wait ran out, 125 Plangate
    could not be asked, 126 it was refused, 127 it could not be started.
    """
    # A CI job is stopped with SIGTERM, and should not leave its gate behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with Run(goal or f"Run {shlex.join(command)}", plan_id=plan_id) as run:
            guard(tool=tool, wait=wait, timeout=timeout)(_run)(list(command), str(Path.cwd()))
    except UnknownOutcome as failure:
        raise SystemExit(failure.output["exit_status"]) from None
    except BusinessError as failure:
        click.echo(printable(f"Error: {failure}"), err=True)
        raise SystemExit(NOT_STARTED) from None
    except PlangateError as error:
        if isinstance(error, WaitTimeout):
            _show(run.take_feedback())
        show_error(error)
        raise SystemExit({WaitTimeout: TIMED_OUT, Refused: REFUSED}.get(type(error), NOT_ASKED)) from None


def _show(feedback: list[Feedback]) -> None:
    for each in feedback:
        click.echo(printable(each.text), err=True)


def _run(command: Any, cwd: Any) -> dict[str, int]:
    """Run a command."""
    if not (isinstance(command, list) and command and all(isinstance(word, str) for word in (*command, cwd))):
        raise BusinessError("After the edit, `command` is not a list of words or `cwd` is not text.", code="bad_args")
    _show(current_claim().feedback)
    environment = {**os.environ, "PLANGATE_IDEMPOTENCY_KEY": current_claim().idempotency_key}
    try:
        process = subprocess.Popen(command, cwd=cwd, env=environment)  # noqa: S603 - these words were cleared
    except (OSError, ValueError) as error:
        raise BusinessError(f"The command could not be started: {error}", code="not_started") from None
    previous = signal.signal(signal.SIGTERM, lambda number, _: process.send_signal(number))
    try:
        code = process.wait()
    finally:
        signal.signal(signal.SIGTERM, previous)
    output = {"exit_status": code if code >= 0 else 128 - code}
    if code:
        raise UnknownOutcome(f"The command exited with {output['exit_status']}.", code="exit_status", output=output)
    return output
