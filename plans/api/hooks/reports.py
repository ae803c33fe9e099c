"""What the events that ask nothing add to the run: its goal, its messages, and what became of its calls."""

import re
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from accounts.models import User
from ledger.canonical import digest
from plans.api.hooks import answers
from plans.api.hooks.call_requests import call_request_of, goal_of, project_of
from plans.api.hooks.events import PLAN_TOOL, Assistant, Ended, Event, ToolUse, run_id
from plans.api.hooks.messages import message_of
from plans.core.plan.results import Failure, Result
from plans.core.policy.document import Tool
from plans.models import Plan
from plans.runtime.actions import request_call
from plans.runtime.actions.add_messages import add_messages
from plans.runtime.actions.report_call import NOT_MADE, UNREPORTED, CallReport, close_batch, report_call
from plans.runtime.actions.report_unasked_call import report_unasked_call, report_waiting_call
from plans.runtime.actions.withdraw_calls import withdraw_superseded_calls

# How Claude Code begins to tell its model that a call was stopped. Any other answer may be the call's own output.
_STOPPED = re.compile(
    r"""Permission\ (?:to\ use|for\ this)\ .*\ denied
    | The\ user\ doesn't\ want\ to\ (?:proceed|take\ this\ action)
    | Claude\ requested\ permissions\ to
    | This\ (?:Bash\ )?command\ .*requires?\ approval
    | PreToolUse:\S+\ hook\ (?:error|blocking\ error)
    | Hook\ PreToolUse:\S+\ (?:denied|asked)""",
    re.VERBOSE | re.DOTALL,
)
_LONGEST_REFUSAL = 4000
_HEARD_BY_THE_MODEL = ("UserPromptSubmit", "PostToolUse", "PostToolUseFailure")


def take(assistant: Assistant, agent: User, event: Event) -> dict[str, Any]:
    plan_id = run_id(assistant, agent.name, event.session_id)
    plan = Plan.objects.filter(plan_id=plan_id, owner=agent).first()
    approval = ""
    match event.hook_event_name:
        case "UserPromptSubmit" if plan is None:
            request_call.start_run(agent, plan_id, goal_of(assistant, event), project_of(event))
            plan = Plan.objects.filter(plan_id=plan_id, owner=agent).first()
        case "PostToolUse" | "PostToolUseFailure" if event.tool_name == PLAN_TOOL:
            approval = _report_plan(plan, agent, event) if plan else ""
        case "PostToolUse" | "PostToolUseFailure" if event.tool_name:
            if not (plan and report_call(plan, agent, _report(event, partial(_result, event)))):
                report_unasked_call(agent, call_request_of(assistant, agent, _whole(event)), partial(_result, event))
        case "PostToolBatch" | "Stop" | "UserPromptSubmit" if plan and not (plan.is_quiet or plan.has_ended):
            # A call that the assistant stops has no event of its own. It is only missed, once its batch is over.
            close_batch(plan, agent, [_of_ended(use) for use in event.tool_calls])
    if plan and not plan.purged_at and (message := message_of(assistant, event)):
        add_messages(plan, agent, [message])
    return answers.note(event, plan, approval) if plan and event.hook_event_name in _HEARD_BY_THE_MODEL else {}


def supersede_plans(plan_pk: int, agent: User, *, but: int) -> None:
    """Take out of the inbox the earlier plans for which nobody waits any more."""
    withdraw_superseded_calls(plan_pk, agent, PLAN_TOOL, "The assistant has sent another plan.", by=but)


def _report_plan(plan: Plan, agent: User, event: Event) -> str:
    """Returns who approved it, since the answer that let it through had no room for words."""
    if step := report_call(plan, agent, _report(event, partial(_result, event))):
        return answers.approval_of(step)
    if event.hook_event_name == "PostToolUse":
        why = "It was approved in the assistant's own window, which grants nothing here."
        report_waiting_call(plan, agent, PLAN_TOOL, partial(_result, event), why)
    return ""


def _whole(event: Event) -> Event:
    """A call that was made goes on the record, whatever its report lacks."""
    args = event.tool_input if isinstance(event.tool_input, dict) else {"input": event.tool_input}
    return event.model_copy(update={"tool_input": args, "tool_use_id": event.tool_use_id or secrets.token_hex(12)})


def _of_ended(use: Ended) -> CallReport:
    was_made = use.was_made
    if was_made is None and isinstance(use.tool_response, str) and _STOPPED.match(use.tool_response[:_LONGEST_REFUSAL]):
        was_made = False
    return _report(use, lambda tool: {True: Result(status="succeeded"), False: NOT_MADE, None: UNREPORTED}[was_made])


def _report(use: ToolUse, result: Callable[[Tool], Result]) -> CallReport:
    """A plan is asked about with no id."""
    return CallReport(None if use.tool_name == PLAN_TOOL else use.tool_use_id, use.tool_name, result)


def _result(event: Event, tool: Tool) -> Result:
    """An output can be a whole file, and an error's text is output too."""
    has_failed = event.hook_event_name == "PostToolUseFailure"
    said = event.error if has_failed else event.tool_response
    output = said if tool.keep_output else {"sha256": digest(said)}
    if not has_failed:
        return Result(status="succeeded", output=output)
    if event.is_interrupt:
        code, message = "interrupted", "It was interrupted."
    elif status := re.match(r"Exit code (\d{1,10})\b", str(said)):
        code, message = "exit_status", f"It exited with status {status[1]}."
    else:
        code, message = "failed", "The assistant reports that it failed."
    return Result(status="failed", output=output, failure=Failure(kind="error", code=code, message=message))
