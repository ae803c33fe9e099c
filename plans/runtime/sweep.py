"""The timers, and the net under lost messages. Any number of processes may sweep at once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from ledger.db.outages import DATABASE_ERRORS, report
from ledger.db.transactions import short_lock_timeout, writing
from plans.core.base import sandbox
from plans.models import Attempt, Gate, IdempotencyRecord, Plan, Step
from plans.models.in_force import LATEST, in_force
from plans.runtime.base.change import LEAST_SLICE, Change
from plans.runtime.base.retry import following_up, retrying
from plans.runtime.outcomes import apply_decision
from plans.runtime.outcomes.attempt_results import time_out
from plans.runtime.scheduling.advance import evaluate_unclaimed
from plans.runtime.state import gates
from plans.runtime.state.expiry import has_expired
from plans.runtime.transaction import plan_transaction
from plans.threads import BoundedExecutor, threads
from plans.wakeups import topics
from plans.wakeups.bus import wake

IDEMPOTENCY_RECORDS_KEPT = timedelta(days=7)

_slow_plans = BoundedExecutor(4, threads)
_set_aside: set[int] = set()

logger = logging.getLogger(__name__)


def sweep() -> datetime | None:
    """Act on every time that has come, and bring live plans under a new policy. Returns when more will be due."""
    while (due := _next_due()) and due <= timezone.now():
        if not [plan_pk for plan_pk in _due_plans() if _sweep_plan(plan_pk)]:
            return _next_due()
    return due


def _next_due() -> datetime | None:
    """Every write is followed by this, so it is one statement, and reads one entry of each index."""
    first = "(SELECT MIN(due_at) FROM plans_{} WHERE due_at IS NOT NULL{})"
    times = [
        first.format(name, " AND NOT looking_up" * (name == "step")) for name in ("attempt", "step", "gate", "plan")
    ]
    outdated = " OR ".join(
        f"EXISTS(SELECT 1 FROM plans_plan WHERE {which} AND policy_version < {LATEST.format('number')})"  # noqa: S608
        for which in ("ended_at IS NULL AND NOT is_quiet", "live_allowances > 0")
    )
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {outdated}, {', '.join(times)}")
        is_outdated, *found = cursor.fetchone()
    if is_outdated:
        return timezone.now()
    # SQLite gives text, in UTC.
    return min((datetime.fromisoformat(f"{at}Z") if isinstance(at, str) else at for at in found if at), default=None)


def _due_plans() -> list[int]:
    due, outdated = Q(due_at__lte=timezone.now()), Plan.objects.filter(policy_version__lt=in_force().number)
    plans = {
        *Attempt.objects.filter(due).values_list("plan__pk", flat=True),
        *Step.objects.filter(due, looking_up=False).values_list("plan__pk", flat=True).distinct(),
        *Gate.objects.filter(due).values_list("plan__pk", flat=True).distinct(),
        *Plan.objects.filter(due).values_list("pk", flat=True),
        *outdated.live().values_list("pk", flat=True)[:50],
        *outdated.filter(live_allowances__gt=0).values_list("pk", flat=True)[:50],
    }
    return sorted(plans - _set_aside)


def _sweep_plan(plan_pk: int) -> bool:
    """Do one slice of what is due in the plan. Returns whether more is."""
    with _isolating_errors(plan_pk), sandbox.remembering():
        try:
            with following_up():
                return _slice(plan_pk)
        except sandbox.StillWorking as slow:  # its expressions must not stop the clocks of the others
            _set_aside.add(plan_pk)
            _slow_plans.submit(_finish_slowly, plan_pk, slow)
    return False


def _finish_slowly(plan_pk: int, slow: sandbox.StillWorking) -> None:
    try:
        with _isolating_errors(plan_pk):
            slow.wait()
            retrying(_slice)(plan_pk)
    finally:
        _set_aside.discard(plan_pk)


def _slice(plan_pk: int) -> bool:
    # A process that froze while it held one plan's lock must not stop every other plan's clock.
    with short_lock_timeout(), plan_transaction(plan_pk) as change:
        has_more = _run_timers(change)
    return has_more or change.is_behind


@contextmanager
def _isolating_errors(plan_pk: int) -> Iterator[None]:
    """One plan's fault must not stop the clocks of the others."""
    try:
        yield
    except DATABASE_ERRORS as error:
        report("The timers of a plan must wait", error)
    except Exception:
        logger.exception("The timers of plan %s failed", plan_pk)


def wake_workers() -> datetime | None:
    # The queries below take milliseconds to build, and most writes leave nothing for them to find.
    for_workers = Step.objects.filter(state=Step.State.READY, by_worker=True)
    if not (for_workers.exists() or Step.objects.filter(due_at__isnull=False, looking_up=True).exists()):
        return None
    ready = Step.objects.startable().filter(by_worker=True).values_list("plan__pk", "tool").distinct()
    for plan_pk, tool in ready:
        wake(topics.task(topics.RUN_STEPS, plan_pk, tool))
    lookups = dict(Step.objects.unstopped().filter(due_at__isnull=False, looking_up=True).values_list("pk", "due_at"))
    now = timezone.now()
    for step_pk, due_at in lookups.items():
        if due_at and due_at <= now:
            wake(topics.task(topics.LOOK_UP_CONTEXT, step_pk))
    return now if ready or lookups else None


def delete_old_idempotency_records() -> None:
    with writing():
        IdempotencyRecord.objects.filter(created_at__lt=timezone.now() - IDEMPOTENCY_RECORDS_KEPT).delete()


def _run_timers(change: Change) -> bool:
    """Returns whether there may be more attempts or gates to act on."""

    # Each row is tested again just before it is acted on, because acting on an earlier one may have settled it.
    def is_due(row: Attempt | Gate | Step | Plan) -> bool:
        return row.due_at is not None and row.due_at <= change.now

    plan, due = change.plan, Q(plan=change.plan.pk, due_at__lte=change.now)
    for attempt in filter(is_due, late := change.rows(Attempt.objects.filter(due).order_by("pk")[:LEAST_SLICE])):
        time_out(change, attempt)
    for gate in filter(is_due, lapsing := change.rows(Gate.objects.filter(due).order_by("pk")[:LEAST_SLICE])):
        _gate_timer(change, gate)
    change.is_behind = True
    if is_due(plan):
        plan.due_at = None
        evaluate_unclaimed(change)
    return LEAST_SLICE in (len(late), len(lapsing))


def _gate_timer(change: Change, gate: Gate) -> None:
    if has_expired(change, gate):
        apply_decision.expire_gate(change, gate)
    elif gate.expires_at and gate.expires_at <= change.now:
        change.update(gate, due_at=None)  # `evaluate_step` tests the expiry again before any retry
    else:
        gates.reschedule(change, gate)
        if gate.is_open:
            age = gate.age(change.now)
            groups = sorted({group for r in gate.requirements for group in (*r.groups(age), *r.escalated_to(age))})
            gates.record_gate(change, "gate.escalated", gate, groups=groups)
