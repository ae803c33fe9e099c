"""A hook's event as a question about one call."""

import re
import secrets
from typing import Any

from accounts.models import User
from plans.api.hooks.events import PLAN_TOOL, Assistant, Event, run_id
from plans.core.base import workspace
from plans.core.base.workspace import Workspace
from plans.errors import Unusable
from plans.runtime.actions import request_call

MAX_GOAL = 2000
# The assistant may still put the call to its own user, and only then run it.
CALL_SECONDS = 4 * 3600

_SHELLS = ("Bash", "Monitor", "PowerShell")
_TRANSCRIPT = re.compile(r"(?P<home>.+?)[/\\]\.(?:claude|codex)[/\\](?:projects|sessions)[/\\]")


class HookCallRequest(request_call.CallRequest):
    """An assistant never asks twice with one id: to try again is to make another call."""

    retries_with_new_id = True
    # The assistant limits its own calls, and one whose report is lost would hold its place for hours.
    is_held_to_max_parallel = False

    sub_agent: str | None = None
    reports: str | None = None  # "start" or "end", if its report will not say whether it worked
    place: dict[str, Any] = {}
    first_folder: str | None = None

    @property
    def budget(self) -> dict[str, Any]:
        return {**super().budget, "max_attempts": 1}

    @property
    def metadata(self) -> dict[str, Any]:
        return super().metadata | self.model_dump(include={"sub_agent", "reports"}, exclude_none=True)

    @property
    def workspace(self) -> dict[str, Any]:
        return self.place

    @property
    def project(self) -> str | None:
        return self.first_folder


def goal_of(assistant: Assistant, event: Event) -> str:
    prompt = (event.prompt or "").strip() or f"A conversation with {assistant.label}"
    return prompt if len(prompt) <= MAX_GOAL else f"{prompt[:MAX_GOAL]}…"


def project_of(event: Event) -> str | None:
    """The conversation's project, should this be its first folder. It is empty if the folder cannot be one."""
    if not event.cwd:
        return None
    transcript = _TRANSCRIPT.match(event.transcript_path or "")
    return event.cwd if workspace.can_be_project(event.cwd, transcript["home"] if transcript else None) else ""


def call_request_of(assistant: Assistant, agent: User, event: Event) -> HookCallRequest:
    if not isinstance(event.tool_input, dict):
        raise Unusable("invalid_request", "The hook's `tool_input` is not an object.")
    args, why = dict(event.tool_input), None
    # A model words this afresh each time. As an argument, it would make a retry another call.
    if event.tool_name in _SHELLS and isinstance(args.get("description"), str):
        why = args.pop("description")
    return HookCallRequest.parse(
        {
            "plan_id": run_id(assistant, agent.name, event.session_id),
            "goal": goal_of(assistant, event),
            "call_id": secrets.token_hex(12) if event.tool_name == PLAN_TOOL else event.tool_use_id,
            "tool": event.tool_name,
            "args": args,
            "why": why,
            "timeout": CALL_SECONDS,
            "sub_agent": event.sub_agent,
            "reports": _what_is_reported(assistant, event),
            "place": _workspace_of(assistant, event).as_json(),
            "first_folder": project_of(event),
        }
    )


def _workspace_of(assistant: Assistant, event: Event) -> Workspace:
    # An MCP server has a folder of its own, and a `cd` must not make a second payment look like a new one.
    if not event.cwd or event.tool_name.startswith("mcp__"):
        return workspace.NOWHERE
    # Codex calls its tool Bash on Windows too.
    is_powershell = assistant == Assistant.CODEX and event.tool_name in _SHELLS and not event.cwd.startswith("/")
    return Workspace(event.cwd, links=event.links, shell=workspace.POWERSHELL if is_powershell else None)


def _what_is_reported(assistant: Assistant, event: Event) -> str | None:
    if event.tool_name == "Monitor" or event.tool_input.get("run_in_background") is True:
        return "start"
    return "end" if assistant == Assistant.CODEX and event.tool_name in _SHELLS else None
