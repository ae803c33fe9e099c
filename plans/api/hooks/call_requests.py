"""A hook's event as a question about one call."""

import secrets
from typing import Any

from accounts.models import User
from plans.api.hooks.events import PLAN_TOOL, Assistant, Event, run_id
from plans.errors import Unusable
from plans.runtime.actions import request_call

MAX_GOAL = 2000
# The assistant may still put the call to its own user, and only then run it.
CALL_SECONDS = 4 * 3600

_SHELLS = ("Bash", "PowerShell")


class HookCallRequest(request_call.CallRequest):
    """An assistant never asks twice with one id: to try again is to make another call."""

    hears_late_refusal = True

    sub_agent: str | None = None
    folder: str | None = None  # where the assistant works, as it says

    @property
    def budget(self) -> dict[str, Any]:
        return {**super().budget, "max_attempts": 1}

    @property
    def metadata(self) -> dict[str, Any]:
        return super().metadata | self.model_dump(include={"sub_agent", "folder"}, exclude_none=True)


def goal_of(assistant: Assistant, event: Event) -> str:
    prompt = (event.prompt or "").strip() or f"A conversation with {assistant.label}"
    return prompt if len(prompt) <= MAX_GOAL else f"{prompt[:MAX_GOAL]}…"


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
            "folder": event.cwd if event.tool_name == PLAN_TOOL else None,
        }
    )
