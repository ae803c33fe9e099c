"""A call that its agent says it made, though Plangate never let it through: it was waiting, refused, or never asked."""

from collections.abc import Callable
from contextlib import suppress

from accounts.models import User
from ledger.canonical import sha256
from ledger.english import english
from plans.core.base.problems import InvalidDocument
from plans.core.plan.results import Result
from plans.core.policy.document import Tool
from plans.models import Call, Plan, Step
from plans.runtime.actions import request_call
from plans.runtime.actions.request_call import CallRequest
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes import unasked_calls
from plans.runtime.transaction import plan_transaction

ResultOf = Callable[[Tool], Result]

_WAITING = english("It was made while it waited in Plangate.")


@retrying
def report_unasked_call(agent: User, request: CallRequest, result_of: ResultOf) -> None:
    """A report that comes twice, or of a call that was let through, changes nothing."""
    key = sha256(request.call_id)
    with request_call.run_transaction(agent, request, key) as change:
        if change.plan.purged_at:
            return
        call = request_call.known_call(change, key)
        asked = change.get(Step, call.step_id) if call and call.step_id else None
        if (call and call.made_unasked) or (asked and asked.attempts and not asked.by_worker):
            return
        why = _why_not_let_through(asked) if call else None
        call = call or change.add(Call(plan_id=change.plan.pk, key=key, asked=request.fingerprints(change.policy)[0]))
        step = _step_for(change, call, asked, request)
        if step is None:
            preview = request_call.preview_without_step(change, request, key)
            unasked_calls.take_without_step(change, preview, why or english("Its run takes no more calls."))
        else:
            why = unasked_calls.take(change, step, result_of(change.policy.tool(request.tool)), why)
        mark = Call.Unasked.UNAPPROVED if why or step is None else Call.Unasked.PERMITTED
        change.update(call, made_unasked=mark, awaited_until=None, step_id=step.pk if step else call.step_id)


@retrying
def report_waiting_call(plan: Plan, agent: User, tool: str, result_of: ResultOf, why: str) -> None:
    """For a call with no id and no effect outside the conversation, so that nobody need look into it."""
    with plan_transaction(plan.pk, agent) as change:
        waiting = Call.objects.filter(plan=change.plan, step__tool=tool, step__state__in=Step.UNCLAIMED)
        for age, call in enumerate(change.rows(waiting.order_by("-pk"))):
            if age or (step := change.get(Step, call.step_id)).edits:
                request_call.withdraw_in_change(change, call, why)
            else:
                unasked_calls.take(change, step, result_of(change.policy.tool(tool)), why, tells_people=False)
                change.update(call, made_unasked=Call.Unasked.UNAPPROVED, awaited_until=None)


def _why_not_let_through(asked: Step | None) -> str:
    if asked and asked.attempts:
        return english("Plangate had made this call itself.")
    return (english("It had been refused.") + " " + asked.failure["message"]) if asked and asked.failure else _WAITING


def _step_for(change: Change, call: Call, asked: Step | None, request: CallRequest) -> Step | None:
    """The call's own step if that still waits with the same values, or else a new one, if the run has room."""
    if asked and asked.state in Step.UNCLAIMED and not (asked.edits or asked.attempts):
        return asked
    if asked:
        request_call.withdraw_in_change(change, call, _WAITING)
    if request_call.can_add(change.plan):
        with suppress(InvalidDocument):
            step = request_call.add_step(change, request, call.key)
            # A report gives the folder in which the command ended.
            change.update(step, workspace=asked.workspace if asked else step.workspace)
            return step
    return None
