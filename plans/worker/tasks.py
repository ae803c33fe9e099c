"""The Celery tasks: claim a step, call its tool, store the result.

A task only claims. The calls are made on another thread, so that tools which hang keep no message waiting.
"""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from functools import cache, partial
from typing import Any

from celery import shared_task
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from ledger.db.outages import retry_through_outage, tolerating
from ledger.db.transactions import release_connection
from ledger.english import english
from plans.core.base import sandbox
from plans.core.plan.results import Failure, Result
from plans.errors import Overtaken
from plans.models import Attempt, Step
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes import context
from plans.runtime.outcomes.attempt_results import take_result
from plans.runtime.scheduling.advance import advance
from plans.runtime.scheduling.claim import Claim, claim_next
from plans.runtime.transaction import RowCache, plan_transaction
from plans.storage.concealed_results import Prepared, prepared_if_large
from plans.threads import threads
from plans.tools.call import make_call
from plans.tools.outcomes import CallContext
from plans.wakeups.topics import LOOK_UP_CONTEXT, RUN_STEPS
from plans.worker import in_flight
from plans.worker.capacity import Demand, capacity
from plans.worker.in_flight import LEASE, Job

Rest = Callable[[], None] | None

_FOR_WORKERS = Q(by_worker=True)
_NOT_CALLED = Result(
    status="failed",
    failure=Failure(
        kind="waiting",
        code="not_called",
        message=english("The worker was held up, and did not make the call."),
        retry_after=0,
    ),
)

logger = logging.getLogger(__name__)


@shared_task(name=RUN_STEPS)  # type: ignore[untyped-decorator]
def run_steps(plan_pk: int, tool: str | None = None) -> None:
    """Run the plan's ready steps, one after another. Each that could run alongside wakes another worker.

    A reminder names the tool of a ready step, and is passed over if that step already waits for capacity.
    """
    if not (tool and capacity.is_queued((RUN_STEPS, plan_pk), tool)):
        _begin_steps(plan_pk)


@shared_task(name=LOOK_UP_CONTEXT)  # type: ignore[untyped-decorator]
def look_up_context(step_pk: int) -> None:
    if not capacity.is_queued((LOOK_UP_CONTEXT, step_pk)):
        with tolerating():
            if step := Step.objects.filter(pk=step_pk, looking_up=True).first():
                _begin_lookup(step.plan_id, step_pk)


def _begin_steps(plan_pk: int, reserved: Demand | None = None) -> None:
    def begin(job: Job) -> Rest:
        claim = _next_claim(job, kept := RowCache())
        return partial(_steps, job, kept, claim) if claim else None

    _run(in_flight.admit(plan_pk, reserved), begin)


def _begin_lookup(plan_pk: int, step_pk: int, reserved: Demand | None = None) -> None:
    @retrying
    def begin(job: Job) -> Rest:
        def has_capacity(step: Step) -> bool:
            tools = frozenset(each.tool for each in change.policy.tool(step.preview["tool"]).context.values())
            resume = partial(_start, _begin_lookup, plan_pk, step_pk)
            return job.reserve(Demand(change.plan.owner_id, tools), (LOOK_UP_CONTEXT, step_pk), resume)

        with plan_transaction(plan_pk) as change:
            step = context.claim_lookup(change, step_pk, LEASE, has_capacity)
        return partial(_lookup, job, change, step) if step else None

    _run(in_flight.admit(plan_pk, reserved), begin)


def _run(job: Job | None, part: Callable[[Job], Rest]) -> None:
    """Do a part of the job, and end the job unless that leaves a rest to do."""
    if job is None:
        return
    try:
        with tolerating():
            if rest := part(job):
                _start(_run, job, lambda job: rest())
                return
    except Exception:
        logger.exception("The work on plan %s failed", job.plan_pk)
    job.end()


def _start(function: Callable[..., None], *args: Any) -> None:
    threads.submit(function, *args)


def _steps(job: Job, kept: RowCache, claim: Claim | None) -> None:
    while claim:
        attempt, result = claim.attempt, _NOT_CALLED
        job.hold(attempt, attempt.started_at)
        # After a stall the lease may have run out, and a person may since have said that nothing happened.
        if timezone.now() < attempt.started_at + LEASE / 2:
            timeout = (attempt.timeout_at - attempt.started_at).total_seconds()
            context = CallContext(
                job.plan_pk,
                attempt.idempotency_key,
                timeout,
                is_retry=attempt.number > 1,
                attempt_pk=attempt.pk,
                earlier_writes=claim.earlier_writes,
            )
            job.overdue_at = attempt.timeout_at
            with _connection_released():
                result = make_call(claim.tool, claim.args, context)
            job.overdue_at = None
        job.release()  # so that a long chain takes its turn with those who wait
        claim = _next_claim(job, kept, (attempt, result))


def _next_claim(job: Job, kept: RowCache, finished: tuple[Attempt, Result] | None = None) -> Claim | None:
    """Store a result and claim the next step, in one transaction. A result is kept until the database takes it."""
    unconfirmed: list[Attempt] = []
    prepared = None

    @retrying
    def transact() -> Claim | None:
        earlier = len(unconfirmed)
        try:
            return report_and_claim()
        except sandbox.StillWorking:  # which is sure to have been rolled back
            del unconfirmed[earlier:]
            raise

    def report_and_claim() -> Claim | None:
        claim = None
        with plan_transaction(job.plan_pk, kept=kept) as change:
            if finished:
                _report(change, *finished, prepared)
            # A commit that raised may have gone through. If it did not, its attempt's number may now be another's.
            for attempt in unconfirmed:
                if Attempt.objects.filter(pk=attempt.pk, step=attempt.step_id, started_at=attempt.started_at).exists():
                    _report(change, attempt, _NOT_CALLED)
            if not (unconfirmed or in_flight.draining.is_set()) and (claim := _claim(job, change)):
                unconfirmed.append(claim.attempt)
        return claim

    with tolerating():
        prepared = prepared_if_large(*finished) if finished else None
        return transact()
    return retry_through_outage(transact) if finished or unconfirmed else None


def _report(change: Change, attempt: Attempt, result: Result, prepared: Prepared | None = None) -> None:
    with contextlib.suppress(Overtaken):  # it is on record as late
        take_result(change, change.get(Attempt, attempt.pk), result, prepared)
    advance(change)


def _claim(job: Job, change: Change) -> Claim | None:
    def has_capacity(step: Step) -> bool:
        demand = Demand(change.plan.owner_id, frozenset([step.preview["tool"]]))
        return job.reserve(demand, (RUN_STEPS, job.plan_pk), partial(_start, _begin_steps, job.plan_pk))

    claim = claim_next(change, _FOR_WORKERS, LEASE.total_seconds(), has_capacity)
    change.wakes_workers = claim is not None and bool(change.stored.first_ready(_FOR_WORKERS & Q(held=False)))
    return claim


@contextlib.contextmanager
def _connection_released() -> Iterator[None]:
    """Any call may hang, so only a few keep their connection, which saves a chain a round trip at each step."""
    pool = getattr(connection, "pool", None)
    with contextlib.ExitStack() as stack:
        if (
            pool
            and not pool.get_stats()["requests_waiting"]
            and _may_keep_connection(pool.max_size).acquire(blocking=False)
        ):
            stack.callback(_may_keep_connection(pool.max_size).release)
        else:
            release_connection()
        yield


@cache
def _may_keep_connection(pool_size: int) -> threading.Semaphore:
    return threading.Semaphore(pool_size // 10)


def _lookup(job: Job, taken: Change, step: Step) -> None:
    @retrying
    def complete() -> None:
        with plan_transaction(job.plan_pk) as change:
            context.complete_preview(change, step, taken.in_force.number, found)

    job.hold(step, taken.now)
    calls: list[Future[Any]] = []
    try:
        found = context.find(taken.policy, step, calls)
        complete()
    finally:
        job.overdue_at = taken.now
        release_connection()
        wait(calls)  # a tool that hangs keeps its place
