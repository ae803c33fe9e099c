"""What an assistant's hook sends. Claude Code and Codex use the same words."""

from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field

from ledger.canonical import digest

# Claude Code's call for leave to start work. Its argument `plan` is the plan, in Markdown.
PLAN_TOOL = "ExitPlanMode"


class Assistant(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"

    @property
    def label(self) -> str:
        return self.replace("-", " ").title()


class ToolUse(BaseModel):
    tool_name: str = ""
    tool_use_id: str = ""
    tool_input: Any = None
    tool_response: Any = None


class Ended(ToolUse):
    was_made: bool | None = Field(None, description="`plangate-agent hook` says so, from Codex's transcript")


class Event(ToolUse):
    """A hook's JSON. Keys that are not listed are ignored, and so is an event that Plangate has no use for."""

    hook_event_name: str
    session_id: str = Field(min_length=1)
    cwd: str | None = None
    transcript_path: str | None = None
    links: dict[str, list[str]] = Field({}, description="From `plangate-agent hook`: where the call's paths lead")
    permission_mode: str | None = None
    prompt: str | None = None
    last_assistant_message: str | None = None
    prompt_id: str | None = Field(None, description="Claude Code's name for the turn")
    turn_id: str | None = Field(None, description="Codex's name for the turn")
    agent_id: str | None = Field(None, description="Of a sub-agent")
    agent_type: str | None = None
    error: Any = None
    is_interrupt: bool | None = None
    tool_calls: list[Ended] = []

    @property
    def asks(self) -> bool:
        """A plan is asked about at its second event, because Claude Code drops an edit that is made at the first."""
        return self.hook_event_name == ("PermissionRequest" if self.tool_name == PLAN_TOOL else "PreToolUse")

    @property
    def sub_agent(self) -> str | None:
        return (self.agent_type or self.agent_id)[:200] if self.agent_id else None


def run_id(assistant: Assistant, agent: str, session_id: str) -> str:
    """The same after a resume. Another agent that names the same conversation gets a run of its own."""
    return f"{assistant}-{digest([agent, session_id])[:12]}"
