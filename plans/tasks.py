"""The Celery tasks: claim a step, call its tool, store the result."""

import contextlib
import threading
from concurrent.futures import Future

from celery import shared_task
from django.db.models import Q

from ledger.transactions import release_connection
from plans.core.results import Result
from plans.errors import Overtaken
from plans.models import Attempt, Step
from plans.runtime.advance import advance
from plans.runtime.change import Change
from plans.runtime.claim import Claim, claim_next
from plans.runtime.context import complete_preview
from plans.runtime.finish import finish, heartbeat, take_result
from plans.runtime.nudges import LOOK_UP_CONTEXT, RUN_STEPS
from plans.runtime.transaction import changing
from plans.tools import ToolCall

# A worker that is silent for this long has crashed, and its call has an unknown outcome.
LEASE_SECONDS = 8
HEARTBEAT_SECONDS = 2
QUICK_SECONDS = 0.05

_FOR_WORKERS = Q(by_worker=True)

# Set when the process is stopping: calls that are running finish, and no other starts.
draining = threading.Event()


@shared_task(name=RUN_STEPS)  # type: ignore[untyped-decorator]
def run_steps(plan_pk: int) -> None:
    """Run the plan's ready steps, one after another. Each that could run alongside nudges another worker."""
    with changing(plan_pk) as change:
        claim = _claim(change)
    while claim and (result := _call(claim)):
        finished, claim = claim.attempt, None
        with contextlib.suppress(Overtaken), changing(plan_pk) as change:
            take_result(change, change.get(Attempt, finished.pk), result)
            advance(change)
            claim = _claim(change)


@shared_task(name=LOOK_UP_CONTEXT)  # type: ignore[untyped-decorator]
def look_up_context(step_pk: int) -> None:
    complete_preview(step_pk)


def _claim(change: Change) -> Claim | None:
    if draining.is_set():
        return None
    claim = claim_next(change, _FOR_WORKERS, LEASE_SECONDS)
    others = change.plan.steps.filter(_FOR_WORKERS, state=Step.State.READY, held=False)
    change.wakes_workers = claim is not None and others.exists()
    return claim


def _call(claim: Claim) -> Result | None:
    """The call's result, or None if the attempt's time ran out first. It then reports for itself, late."""
    attempt = claim.attempt
    assert claim.tool.run
    timeout = (attempt.timeout_at - attempt.started_at).total_seconds()
    call = ToolCall(claim.tool.run, attempt.preview["args"], attempt.idempotency_key, timeout)
    result = call.wait(QUICK_SECONDS)
    while result is None:
        release_connection()  # a slow tool must not keep one from the pool
        if (result := call.wait(HEARTBEAT_SECONDS)) is None and not _is_still_awaited(attempt):
            call.result.add_done_callback(lambda done: _report_late(attempt, done))
            return None
    return result


def _is_still_awaited(attempt: Attempt) -> bool:
    return not heartbeat(attempt) or Attempt.objects.filter(pk=attempt.pk, due_at__isnull=False).exists()


def _report_late(attempt: Attempt, done: Future[Result]) -> None:
    with contextlib.suppress(Overtaken):
        finish(attempt, None, done.result())
