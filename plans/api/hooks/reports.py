"""What the events that ask nothing add to the run: its goal, and what became of its calls."""

import re
from contextlib import suppress
from typing import Any

from django.db.models import Q

from accounts.models import User
from ledger.canonical import digest, sha256
from ledger.db import statements
from plans.api.hooks import answers
from plans.api.hooks.events import PLAN_TOOL, Assistant, Ended, Event, ToolUse, run_id
from plans.api.hooks.questions import goal_of
from plans.core.plan.results import Failure, Result
from plans.errors import Overtaken
from plans.models import Attempt, Call, Plan, Step
from plans.runtime.actions import request_call
from plans.runtime.base.change import Change
from plans.runtime.base.retry import in_turns
from plans.runtime.outcomes.attempt_results import take_result
from plans.runtime.transaction import changing

_NOT_MADE = Result(
    status="failed",
    failure=Failure(kind="business", code="not_made", message="The assistant did not go on to make it."),
)


def take(assistant: Assistant, agent: User, event: Event) -> dict[str, Any]:
    plan_id = run_id(assistant, agent.name, event.session_id)
    plan = statements.fetch(Plan, plan_id=plan_id, owner=agent.pk)
    match event.hook_event_name:
        case "UserPromptSubmit" if plan is None:
            request_call.start_run(agent, plan_id, goal_of(assistant, event))
        case "PostToolUse" | "PostToolUseFailure" if plan:
            step = _record_made(plan, agent, event)
            if step and event.tool_name == PLAN_TOOL:  # the answer that let it through had no room for words
                return answers.note(event, answers.approval_of(step))
        case "PostToolBatch" | "Stop" if plan and plan.running:
            _record_unreported(plan, agent, event.tool_calls)
    return {}


@in_turns
def _record_made(plan: Plan, agent: User, event: Event) -> Step | None:
    with changing(plan.pk, agent) as change:
        attempt = _unreported(change, event)
        if attempt is None:
            if event.tool_name == PLAN_TOOL and event.hook_event_name == "PostToolUse":
                _withdraw_plans(change, "It was approved in the assistant's own window, which grants nothing here.")
            return None
        with suppress(Overtaken):  # it is on record as a late result
            take_result(change, attempt, _result(event, keeps=change.policy.tool(attempt.tool).keep_output))
        return change.get(Step, attempt.step_id)


@in_turns
def _record_unreported(plan: Plan, agent: User, ended: list[Ended]) -> None:
    """A call that the assistant stops has no event of its own. It is only missed, once its batch is over."""
    with changing(plan.pk, agent) as change:
        keys = set(change.plan.calls.filter(step__state=Step.State.RUNNING).values_list("key", flat=True))
        for use in (use for use in ended if use.tool_name == PLAN_TOOL or sha256(use.tool_use_id) in keys):
            if attempt := _unreported(change, use):
                take_result(change, attempt, Result(status="succeeded") if use.was_made else _NOT_MADE)


@in_turns
def supersede_plans(plan_pk: int, agent: User, *, but: int) -> None:
    """Take out of the inbox the earlier plans for which nobody waits any more."""
    with changing(plan_pk, agent) as change:
        _withdraw_plans(change, "The assistant has sent another plan.", Q(awaited_until__lte=change.now) & ~Q(pk=but))


def _withdraw_plans(change: Change, note: str, *which: Q) -> None:
    waiting = Call.objects.filter(*which, plan=change.plan, step__tool=PLAN_TOOL, step__state__in=Step.UNCLAIMED)
    for call in change.rows(waiting):
        request_call.take_back(change, call, note)


def _unreported(change: Change, use: ToolUse) -> Attempt | None:
    if use.tool_name == PLAN_TOOL:  # which was asked about with no id
        which = Q(plan=change.plan.pk, tool=PLAN_TOOL, state=Attempt.State.RUNNING)
    elif found := change.select(Call, Q(plan=change.plan.pk, key=sha256(use.tool_use_id), step__isnull=False)):
        which = Q(step=found[0].step_id)
    else:
        return None
    last = next(iter(change.select(Attempt, which, ["-id"], 1)), None)
    return last if last and not (last.result or last.by_worker) else None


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
