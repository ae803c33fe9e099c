"""The Celery tasks: claim a step, call its tool, store the result.

A task waits only a moment for a tool. After that the call's own thread carries on, and the task's is free again.
"""

import contextlib
import logging
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

from celery import shared_task
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from ledger.db.outages import persevere, tolerating
from ledger.db.transactions import release_connection
from plans.core import sandbox
from plans.core.results import Failure, Result
from plans.errors import Overtaken
from plans.models import Attempt, Step
from plans.runtime import context
from plans.runtime.advance import advance
from plans.runtime.change import Change
from plans.runtime.claim import Claim, claim_next
from plans.runtime.finish import take_result
from plans.runtime.nudges import LOOK_UP_CONTEXT, RUN_STEPS
from plans.runtime.transaction import Kept, changing
from plans.runtime.turns import in_turns
from plans.worker import underway
from plans.worker.tools.call import ToolCall, in_thread
from plans.worker.tools.outcomes import Occasion
from plans.worker.underway import LEASE, Job

QUICK_SECONDS = 0.05

# Work yields each future that it must wait for, and may go on in another thread. So it never yields in a transaction.
Work = Generator[Future[Any], None, None]

_FOR_WORKERS = Q(by_worker=True)
_NOT_CALLED = Result(
    status="failed",
    failure=Failure(
        kind="waiting", code="not_called", message="The worker was held up, and did not make the call.", retry_after=0
    ),
)

logger = logging.getLogger(__name__)


@shared_task(name=RUN_STEPS)  # type: ignore[untyped-decorator]
def run_steps(plan_pk: int) -> None:
    """Run the plan's ready steps, one after another. Each that could run alongside nudges another worker."""
    if job := underway.admit(plan_pk):
        _carry_on(job, _steps(job))


@shared_task(name=LOOK_UP_CONTEXT)  # type: ignore[untyped-decorator]
def look_up_context(step_pk: int) -> None:
    with tolerating():
        plan_pk = Step.objects.filter(pk=step_pk, looking_up=True).values_list("plan__pk", flat=True).first()
        if plan_pk and (job := underway.admit(plan_pk)):
            _carry_on(job, _lookup(job, step_pk))


def _carry_on(job: Job, work: Work) -> None:
    try:
        with tolerating():
            for future in work:
                try:
                    future.exception(QUICK_SECONDS)
                except TimeoutError:
                    release_connection()
                    future.add_done_callback(lambda _: _carry_on(job, work))
                    return
    except Exception:
        logger.exception("The work on plan %s failed", job.plan_pk)
    job.end()


def _steps(job: Job) -> Work:
    kept = Kept()
    claim = _next_claim(job, kept)
    while claim:
        attempt, result = claim.attempt, _NOT_CALLED
        job.hold(attempt, attempt.started_at)
        # After a stall the lease may have run out, and a person may since have said that nothing happened.
        if timezone.now() < attempt.started_at + LEASE / 2:
            timeout = (attempt.timeout_at - attempt.started_at).total_seconds()
            occasion = Occasion(job.plan_pk, attempt.idempotency_key, timeout, is_retry=attempt.number > 1)
            call = ToolCall(claim.tool, attempt.preview["args"], occasion)
            job.overdue_at = attempt.timeout_at
            yield call.result
            job.overdue_at, result = None, call.result.result()
        _share_connection()
        claim = _next_claim(job, kept, (attempt, result))


def _next_claim(job: Job, kept: Kept, finished: tuple[Attempt, Result] | None = None) -> Claim | None:
    """Store a result and claim the next step, in one transaction. A result is kept until the database takes it."""
    unconfirmed: list[Attempt] = []

    @in_turns
    def transact() -> Claim | None:
        earlier = len(unconfirmed)
        try:
            return report_and_claim()
        except sandbox.StillWorking:  # which is sure to have been rolled back
            del unconfirmed[earlier:]
            raise

    def report_and_claim() -> Claim | None:
        claim = None
        with changing(job.plan_pk, kept=kept) as change:
            if finished:
                _report(change, *finished)
            # A commit that raised may have gone through. If it did not, its attempt's number may now be another's.
            for attempt in unconfirmed:
                if Attempt.objects.filter(pk=attempt.pk, step=attempt.step_id, started_at=attempt.started_at).exists():
                    _report(change, attempt, _NOT_CALLED)
            if not (unconfirmed or underway.draining.is_set()) and (claim := _claim(change)):
                unconfirmed.append(claim.attempt)
        return claim

    with tolerating():
        return transact()
    return persevere(transact) if finished or unconfirmed else None


def _report(change: Change, attempt: Attempt, result: Result) -> None:
    with contextlib.suppress(Overtaken):  # it is on record as late
        take_result(change, change.get(Attempt, attempt.pk), result)
    advance(change)


def _claim(change: Change) -> Claim | None:
    claim = claim_next(change, _FOR_WORKERS, LEASE.total_seconds())
    change.wakes_workers = claim is not None and bool(change.stored.first_ready(_FOR_WORKERS & Q(held=False)))
    return claim


def _share_connection() -> None:
    """A long chain of quick steps must not keep others waiting for the pool."""
    if (pool := getattr(connection, "pool", None)) and pool.get_stats()["requests_waiting"]:
        release_connection()


def _lookup(job: Job, step_pk: int) -> Work:
    @in_turns
    def take_on() -> tuple[Change, Step | None]:
        with changing(job.plan_pk) as change:
            return change, context.take_on(change, step_pk, LEASE)

    @in_turns
    def complete(step: Step) -> None:
        with changing(job.plan_pk) as change:
            context.complete_preview(change, step, taken.in_force.number, found.result())

    taken, step = take_on()
    if step:
        job.hold(step, taken.now)
        found = in_thread(context.find, taken.policy, step)
        yield found
        complete(step)
