"""What became of a run's calls, from an asker that knows them by their ids and holds no attempt."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from django.db.models import Q

from accounts.models import User
from ledger.canonical import sha256
from plans.core.plan.results import Result
from plans.core.policy.document import Tool
from plans.errors import Overtaken
from plans.models import Attempt, Call, Plan, Step
from plans.runtime.actions.request_call import withdraw_in_change
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.attempt_results import take_result
from plans.runtime.transaction import plan_transaction


class CallReport(NamedTuple):
    call_id: str | None  # None for a call that was asked about with no id, which is then the tool's running one
    tool: str
    result: Callable[[Tool], Result]  # the policy's entry says how much of an output is kept


@retrying
def report_call(plan: Plan, agent: User, report: CallReport) -> Step | None:
    """Returns the call's step, unless no attempt was waiting for this report."""
    with plan_transaction(plan.pk, agent) as change:
        attempt = _unreported(change, report)
        if attempt is None:
            return None
        with suppress(Overtaken):  # it is on record as a late result
            take_result(change, attempt, report.result(change.policy.tool(attempt.tool)))
        return change.get(Step, attempt.step_id)


@retrying
def report_running_calls(plan: Plan, agent: User, reports: Sequence[CallReport]) -> None:
    """Reports on calls that are not running are passed over."""
    with plan_transaction(plan.pk, agent) as change:
        keys = set(change.plan.calls.filter(step__state=Step.State.RUNNING).values_list("key", flat=True))
        for report in reports:
            if (report.call_id is None or sha256(report.call_id) in keys) and (attempt := _unreported(change, report)):
                take_result(change, attempt, report.result(change.policy.tool(attempt.tool)))


@retrying
def withdraw_waiting_calls(
    plan_pk: int, agent: User, tool: str, note: str, *, superseded_by: int | None = None
) -> None:
    """With `superseded_by`, that call stays, and so does any whose asker is still listening."""
    with plan_transaction(plan_pk, agent) as change:
        waiting = Call.objects.filter(plan=change.plan, step__tool=tool, step__state__in=Step.UNCLAIMED)
        if superseded_by:
            waiting = waiting.filter(awaited_until__lte=change.now).exclude(pk=superseded_by)
        for call in change.rows(waiting):
            withdraw_in_change(change, call, note)


def _unreported(change: Change, report: CallReport) -> Attempt | None:
    if report.call_id is None:
        which = Q(plan=change.plan.pk, tool=report.tool, state=Attempt.State.RUNNING)
    elif found := change.select(Call, Q(plan=change.plan.pk, key=sha256(report.call_id), step__isnull=False)):
        which = Q(step=found[0].step_id)
    else:
        return None
    last = next(iter(change.select(Attempt, which, ["-id"], 1)), None)
    return last if last and not (last.result or last.by_worker) else None
