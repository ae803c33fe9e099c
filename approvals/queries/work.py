"""What a run really did, to be read beside the plan that people approved."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import Q

from approvals.queries import runs
from plans.core.base.paths import PATH_ARGUMENTS, patched_files
from plans.core.policy.document import Policy, Tool
from plans.models import Gate, Plan, Step
from plans.queries import revisions

MOST_CALLS = 300


class Entry(NamedTuple):
    what: str
    line: runs.Line
    is_early: bool  # it was asked before the plan was approved


@dataclass
class Work:
    files: dict[str, list[Entry]] = field(default_factory=dict)
    commands: list[Entry] = field(default_factory=list)
    others: list[Entry] = field(default_factory=list)
    refused: list[Entry] = field(default_factory=list)
    left_out: int = 0

    @property
    def changed(self) -> list[tuple[str, list[Entry]]]:
        return sorted(self.files.items())


def work_of(run: Plan, policy: Policy, approved: Gate) -> Work:
    """Calls that only read are left out, unless they were refused. So are those that still wait."""
    tools = {name: policy.tool(name) for name in run.steps.values_list("tool", flat=True).distinct()}
    plans = [name for name, tool in tools.items() if revisions.takes_plan(tool)]
    acting = [name for name, tool in tools.items() if tool.has_effects]
    told = Q(tool__in=acting, attempts__gt=0) | Q(state=Step.State.FAILED, attempts=0)
    rows = set(run.steps.filter(told).exclude(tool__in=plans).values_list("pk", flat=True))
    places = [place for place in runs.places(run) if place.row in rows]
    work = Work(left_out=max(len(places) - MOST_CALLS, 0))
    for line in runs.lines(run, policy, places[-MOST_CALLS:], 1):
        tool, args = tools[line.step.tool], line.step.preview["args"] if line.step.preview else {}
        entry = Entry(line.summary, line, bool(line.at and approved.closed_at and line.at < approved.closed_at))
        if line.outcome in ("refused", "withdrawn", "cancelled"):
            work.refused.append(entry)
        elif (name := tool.shell_argument) and name in args:
            work.commands.append(entry._replace(what=str(args[name])))
        elif line.outcome == Step.State.SUCCEEDED and (paths := _paths(tool, args)):
            for path in paths:
                work.files.setdefault(path, []).append(entry)
        else:
            work.others.append(entry)
    return work


def path_argument(names: Container[str]) -> str | None:
    return next((name for name in PATH_ARGUMENTS if name in names), None)


def _paths(tool: Tool, args: dict[str, Any]) -> list[str]:
    if name := path_argument(args):
        return [str(args[name])]
    patches = (args.get(name) for name, format in tool.formats.items() if format.kind == "patch")
    return [path for patch in patches if isinstance(patch, str) for path in patched_files(patch)]
