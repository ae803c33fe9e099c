"""The parts of a policy that only the operator changes: they name code, hosts or credentials, or say who may edit."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml
from yamlcore import CoreDumper

from approvals.policy_admin.splice import spliced
from ledger.canonical import canonical
from ledger.english import english
from plans.core.base.problems import InvalidDocument, Path, Problem
from plans.core.policy.document import Policy
from plans.core.policy.loading import load_policy
from plans.models.in_force import InForce

_SECTIONS = ("mcp_servers", "notify", "edited_by")


def forbidden_changes(current: Policy, new: Policy) -> Iterator[Problem]:
    """By value, so that no anchor or other spelling gets round it."""
    was, now = _reserved(current), _reserved(new)
    for path in {**was, **now}:
        if canonical(was.get(path)) != canonical(now.get(path)):
            part = english("A tool's `run`") if path[0] == "tools" else f"`{path[0]}`"
            if path not in was:
                message = english("{part!s} can be added only from the command line.").format(part=part)
            else:
                message = (
                    english("{part!s} can be changed only from the command line.")
                    if path in now
                    else english("{part!s} can be removed only from the command line.")
                ).format(part=part)
            yield Problem("operator_only", message, path)


def restorable(old: InForce, current: InForce) -> tuple[str, bool]:
    """The text of an old version with these parts as they are today, and whether it had to be written anew."""
    today = _reserved(current.policy)
    if not (paths := [problem.path for problem in forbidden_changes(old.policy, current.policy)]):
        return old.text, False
    document, text = _with_parts_of(current.policy, old.policy), old.text
    # Its difference is what an admin judges it by, and a text that is written anew differs in every line.
    with suppress(yaml.YAMLError, InvalidDocument):
        for path in paths:
            if path[0] == "tools" and path[1] not in old.policy.tools:
                text = spliced(text, current.text, path[:2], current.policy.tools[str(path[1])].as_json())
            else:
                text = spliced(text, current.text, path, today.get(path))
        if canonical(load_policy(text.encode()).as_json()) == canonical(Policy.parse(document).as_json()):
            return text, False
    return yaml.dump(document, Dumper=CoreDumper, sort_keys=False, allow_unicode=True, width=120), True


def _with_parts_of(current: Policy, old: Policy) -> dict[str, Any]:
    document, today = old.as_json(), current.as_json()
    tools = {name: {k: v for k, v in tool.items() if k != "run"} for name, tool in document.get("tools", {}).items()}
    for name, tool in today.get("tools", {}).items():
        if "run" in tool:
            tools[name] = {**tools.get(name, tool), "run": tool["run"]}
    kept = {key: value for key, value in document.items() if key not in _SECTIONS} | {"tools": tools}
    return kept | {key: today[key] for key in _SECTIONS if key in today}


def _reserved(policy: Policy) -> dict[Path, Any]:
    document = policy.as_json()
    parts: dict[Path, Any] = {(key,): document[key] for key in _SECTIONS if key in document}
    return parts | {("tools", name, "run"): tool.run.as_json() for name, tool in policy.tools.items() if tool.run}
