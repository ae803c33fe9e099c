"""What the events that ask nothing add to the run: its goal, and what became of its calls."""

import re
from collections.abc import Callable
from typing import Any

from accounts.models import User
from ledger.canonical import digest
from plans.api.hooks import answers
from plans.api.hooks.call_requests import goal_of
from plans.api.hooks.events import PLAN_TOOL, Assistant, Ended, Event, ToolUse, run_id
from plans.core.plan.results import Failure, Result
from plans.core.policy.document import Tool
from plans.models import Plan
from plans.runtime.actions import request_call
from plans.runtime.actions.report_call import CallReport, report_call, report_running_calls, withdraw_waiting_calls

_NOT_MADE = Result(
    status="failed",
    failure=Failure(kind="business", code="not_made", message="The assistant did not go on to make it."),
)


def take(assistant: Assistant, agent: User, event: Event) -> dict[str, Any]:
    plan_id = run_id(assistant, agent.name, event.session_id)
    plan = Plan.objects.filter(plan_id=plan_id, owner=agent).first()
    match event.hook_event_name:
        case "UserPromptSubmit" if plan is None:
            request_call.start_run(agent, plan_id, goal_of(assistant, event))
        case "PostToolUse" | "PostToolUseFailure" if plan:
            return _report_made(plan, agent, event)
        case "PostToolBatch" | "Stop" if plan and plan.running:
            # A call that the assistant stops has no event of its own. It is only missed, once its batch is over.
            report_running_calls(plan, agent, [_of_ended(use) for use in event.tool_calls])
    return {}


def supersede_plans(plan_pk: int, agent: User, *, but: int) -> None:
    """Take out of the inbox the earlier plans for which nobody waits any more."""
    withdraw_waiting_calls(plan_pk, agent, PLAN_TOOL, "The assistant has sent another plan.", superseded_by=but)


def _report_made(plan: Plan, agent: User, event: Event) -> dict[str, Any]:
    step = report_call(plan, agent, _report(event, lambda tool: _result(event, keeps=tool.keep_output)))
    if event.tool_name != PLAN_TOOL:
        return {}
    if step:  # the answer that let it through had no room for words
        return answers.note(event, answers.approval_of(step))
    if event.hook_event_name == "PostToolUse":
        note = "It was approved in the assistant's own window, which grants nothing here."
        withdraw_waiting_calls(plan.pk, agent, PLAN_TOOL, note)
    return {}


def _of_ended(use: Ended) -> CallReport:
    return _report(use, lambda tool: Result(status="succeeded") if use.was_made else _NOT_MADE)


def _report(use: ToolUse, result: Callable[[Tool], Result]) -> CallReport:
    """A plan is asked about with no id."""
    return CallReport(None if use.tool_name == PLAN_TOOL else use.tool_use_id, use.tool_name, result)


def _result(event: Event, *, keeps: bool) -> Result:
    """An output can be a whole file, and an error's text is output too."""
    has_failed = event.hook_event_name == "PostToolUseFailure"
    said = event.error if has_failed else event.tool_response
    output = said if keeps else {"sha256": digest(said)}
    if not has_failed:
        return Result(status="succeeded", output=output)
    if event.is_interrupt:
        code, message = "interrupted", "It was interrupted."
    elif status := re.match(r"Exit code (\d{1,10})\b", str(said)):
        code, message = "exit_status", f"It exited with status {status[1]}."
    else:
        code, message = "failed", "The assistant reports that it failed."
    return Result(status="failed", output=output, failure=Failure(kind="error", code=code, message=message))
