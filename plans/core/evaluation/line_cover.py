"""A line of shell that no one allowance covers. It passes if each command is under some allowance, or needs nobody."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ledger.english import english
from plans.core.base import shell
from plans.core.base.workspace import Workspace
from plans.core.cel.expressions import LOOKED_UP
from plans.core.evaluation import bounds, evaluator
from plans.core.evaluation.allowance_terms import Terms, outside_bounds
from plans.core.evaluation.evaluator import Allowed, History, NeedsApproval
from plans.core.evaluation.request import EvaluationRequest
from plans.core.policy.document import Policy, Tool

MOST_COMMANDS = 50  # each is evaluated by itself


class LineCover(NamedTuple):
    argument: str
    commands: list[shell.Command]
    allowances: list[int | None]  # for each command, the key of the terms that cover it, if it needs any
    stopped: list[shell.Command]  # those that need a person

    @property
    def keys(self) -> list[int]:
        return list(dict.fromkeys(key for key in self.allowances if key is not None))

    @property
    def passes(self) -> bool:
        """With no allowance at all, what stopped the line is something about the whole of it."""
        return not self.stopped and bool(self.keys)


def commands_of(tool: Tool, preview: Mapping[str, Any]) -> list[shell.Command]:
    """Empty if the call has no line of shell. Raises NotUnderstood."""
    line = preview["args"].get(tool.shell_argument)
    return shell.read_line(line, Workspace.of(preview)) if isinstance(line, str) else []


def only_reads(tool: Tool, preview: Mapping[str, Any]) -> bool:
    """Whether the call is an assistant's line of shell that changes nothing, whatever its tool could do."""
    try:
        commands = commands_of(tool, preview) if "workspace" in preview else []
    except shell.NotUnderstood:
        return False
    return bool(commands) and all(command.only_reads for command in commands)


def cover_line(
    policy: Policy, request: EvaluationRequest, history: History, terms: Mapping[int, Terms]
) -> LineCover | None:
    """How these allowances, in their order, share the call's line. None if it is no line that can be shared."""
    tool, preview = policy.tool(request.tool), request.plan.vault.unmasked(request.preview)
    try:
        # The real commands are judged, and those with masks are kept to be shown.
        real = commands_of(tool, preview)
        commands = real if preview is request.preview else commands_of(tool, request.preview)
    except shell.NotUnderstood:
        return None
    if not (tool.shell_argument and 1 < len(commands) == len(real) <= MOST_COMMANDS):
        return None
    cover, workspace = LineCover(tool.shell_argument, commands, [], []), Workspace.of(preview)
    usable = {key: each for key, each in terms.items() if admits_the_rest(each, cover.argument, preview)}
    for shown, command in zip(commands, real, strict=True):
        alone = by_itself(preview, cover.argument, command)
        verdicts = [evaluator.required_approvers(policy, replace(request, preview=each), history) for each in alone]
        key = None
        if not (verdicts and all(isinstance(verdict, Allowed) for verdict in verdicts)):
            if all(isinstance(v, Allowed) or (isinstance(v, NeedsApproval) and not v.in_person) for v in verdicts):
                fitting = (key for key, each in usable.items() if each.args[cover.argument].covers(command, workspace))
                key = min(fitting, key=lambda key: key not in cover.allowances, default=None)
            cover.stopped.extend([shown] if key is None else [])
        cover.allowances.append(key)
    for at, command in enumerate(commands):
        if command.activates_environment and command in cover.stopped and cover.keys:
            cover.stopped.remove(command)
            cover.allowances[at] = cover.keys[0]
    return cover


def admits_the_rest(terms: Terms, argument: str, call: Mapping[str, Any]) -> bool:
    """Whether the terms list commands for this argument, and the call's other arguments are inside their bounds."""
    if not (argument in terms.args and terms.args[argument].is_of_commands):
        return False
    rest = terms.model_copy(update={"args": terms.args | {argument: bounds.ANY}})
    return outside_bounds(rest, call["args"], Workspace.of(call)) is None


def by_itself(call: Mapping[str, Any], argument: str, command: shell.Command) -> list[dict[str, Any]]:
    """The call with only this command, once for each folder that it may start in. Empty if one is not known."""
    if None in command.shell_folders:
        return []
    args, workspace = {**call["args"], argument: command.text}, Workspace.of(call)
    if not workspace.folder:
        is_unmoved = command.shell_folders == (workspace.start,)
        return [{**call, "args": args}] if is_unmoved else []
    moved = (replace(workspace, folder=str(folder)) for folder in command.shell_folders)
    return [{**call, "args": args, "workspace": each.as_json()} for each in moved]


def conditions(policy: Policy, tool: str | None, agents: Sequence[str]) -> list[str]:
    """What is false of a command that needs nobody, as far as a verifier can work that out from the call alone."""
    plain = (
        rule
        for rule in policy.rules_for(tool, agents)
        if not (rule.sum or rule.values or rule.reads.variables & LOOKED_UP)
    )
    return [rule.when for rule in plain if rule.when]


LABELS = NOT_UNDERSTOOD, NEEDS_APPROVAL = english("Plangate does not understand"), english("Needs approval")


def what_stopped(tool: Tool, preview: Mapping[str, Any], cover: LineCover | None) -> Iterator[dict[str, Any]]:
    """For the gate to show: the part of the line that a person is needed for, unless that is all of it."""
    try:
        commands_of(tool, preview)
    except shell.NotUnderstood as error:
        if error.part and not Workspace.of(preview).shell:
            yield {"label": NOT_UNDERSTOOD, "value": error.part}
    if cover and 0 < len(cover.stopped) < len(cover.commands):
        yield from ({"label": NEEDS_APPROVAL, "value": command.text} for command in cover.stopped)
