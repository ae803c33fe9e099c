"""Checking a line of shell whose commands were under several allowances, or needed none."""

from typing import Any

from plans.core.base import shell
from plans.core.base.workspace import Workspace
from plans.core.cel import expressions
from plans.core.evaluation import line_cover, matching
from plans.core.evaluation.allowance_terms import Terms


def draws_of(started: dict[str, Any]) -> list[dict[str, Any]]:
    """The data of `attempt.started`, once for each allowance that it drew on."""
    also = started["line"]["also"] if "line" in started else []
    return [started, *(started | each for each in also)] if "allowance" in started else []


def objection(terms: Terms, draw: dict[str, Any]) -> str | None:
    """What is wrong with this allowance's share of the line. The first also answers for the commands under none."""
    line, workspace = draw["line"], Workspace.of(draw)
    argument, others = line["argument"], [each["allowance"] for each in line["also"]]
    if not line_cover.admits_the_rest(terms, argument, draw):
        return "an argument is outside its bound."
    try:
        commands = shell.read_line(str(draw["args"].get(argument)), workspace)
    except shell.NotUnderstood:
        return "its line holds more than plain commands."
    if len(commands) != len(line["commands"]):
        return "its line has other commands than it says."
    is_first = draw["allowance"] not in others
    for number, (command, id) in enumerate(zip(commands, line["commands"], strict=True), 1):
        if id == draw["allowance"]:
            if not (command.activates_environment or terms.args[argument].covers(command, workspace)):
                return f"command {number} of its line is outside its bound."
        elif is_first and id not in others and not (id is None and _needs_nobody(draw, command)):
            return f"command {number} of its line is under no allowance, and needed a person."
    return None


def _needs_nobody(draw: dict[str, Any], command: shell.Command) -> bool:
    line = draw["line"]
    calls = [matching.values_of(each) for each in line_cover.by_itself(draw, line["argument"], command)]
    rows = expressions.evaluate_each(line["conditions"], calls)
    return bool(calls) and all(holds is False for row in rows for holds in row)
