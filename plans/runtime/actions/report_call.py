"""What became of a run's calls, from an asker that knows them by their ids and holds no attempt."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from django.db.models import Q

from accounts.models import User
from ledger.canonical import sha256
from ledger.english import english
from plans.core.plan.results import Failure, Result
from plans.core.policy.document import Tool
from plans.errors import Overtaken
from plans.models import Attempt, Call, Plan, Step
from plans.runtime.actions.withdraw_calls import withdraw_given_up
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.attempt_results import stop_waiting, take_result
from plans.runtime.outcomes.late_results import correct_step
from plans.runtime.transaction import plan_transaction

# What stands in for a report that has not come. The report itself may yet correct either.
NOT_MADE = Result(
    status="failed",
    failure=Failure(kind="business", code="not_made", message=english("The assistant did not go on to make it.")),
)
UNREPORTED = Result(
    status="failed",
    failure=Failure(
        kind="unknown", code="unreported", message=english("The assistant went on, and its report never came.")
    ),
)


class CallReport(NamedTuple):
    call_id: str | None  # None for a call that was asked about with no id, which is then the tool's last one
    tool: str
    result: Callable[[Tool], Result]  # the policy's entry says how much of an output is kept


@retrying
def report_call(plan: Plan, agent: User, report: CallReport) -> Step | None:
    """Returns the call's step, unless no attempt was waiting for this report."""
    with plan_transaction(plan.pk, agent) as change:
        attempt = _unreported(change, report)
        if attempt is None:
            return None
        is_late = attempt.state == Attempt.State.FENCED
        with suppress(Overtaken):  # it is on record as a late result
            take_result(change, attempt, result := report.result(change.policy.tool(attempt.tool)))
        if is_late:
            correct_step(change, attempt, result)
        return change.get(Step, attempt.step_id)


@retrying
def close_batch(plan: Plan, agent: User, reports: Sequence[CallReport]) -> None:
    """The asker has gone on from these calls. Those that have been reported, or never started, are passed over."""
    with plan_transaction(plan.pk, agent) as change:
        keys = set(change.plan.calls.filter(step__state=Step.State.RUNNING).values_list("key", flat=True))
        for report in reports:
            attempt = _unreported(change, report) if report.call_id is None or sha256(report.call_id) in keys else None
            if attempt is None or attempt.state != Attempt.State.RUNNING:
                continue
            if failure := (result := report.result(change.policy.tool(attempt.tool))).cause:
                stop_waiting(change, attempt, failure)
            else:
                take_result(change, attempt, result)
        withdraw_given_up(change, change.now)


def _unreported(change: Change, report: CallReport) -> Attempt | None:
    if report.call_id is None:
        latest = change.plan.steps.filter(tool=report.tool).order_by("-pk").values_list("pk", flat=True)[:1]
        which = Q(plan=change.plan.pk, tool=report.tool, state=Attempt.State.RUNNING)
        which = which if change.select(Attempt, which, limit=1) else Q(step__in=list(latest))
    elif found := change.select(Call, Q(plan=change.plan.pk, key=sha256(report.call_id), step__isnull=False)):
        which = Q(step=found[0].step_id)
    else:
        return None
    last = next(iter(change.select(Attempt, which, ["-id"], 1)), None)
    return last if last and not (last.result or last.by_worker) else None
