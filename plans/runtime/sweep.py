"""The timers, and the net under lost messages. Any number of processes may sweep at once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from ledger.db.outages import DATABASE_ERRORS, report
from ledger.db.transactions import writing
from plans.models import Answer, Attempt, Gate, Plan, Step
from plans.policies import in_force
from plans.runtime import attempts, gates, verdicts
from plans.runtime.advance import advance, examine_unclaimed
from plans.runtime.change import Change
from plans.runtime.examine import examine
from plans.runtime.finish import time_out
from plans.runtime.nudges import LOOK_UP_CONTEXT, RUN_STEPS, nudge
from plans.runtime.transaction import changing

ANSWERS_KEPT = timedelta(days=7)

logger = logging.getLogger(__name__)


def sweep() -> None:
    """Act on every time that has come, and bring live plans under a new policy."""
    due = Q(due_at__lte=timezone.now())
    plans = {
        *Attempt.objects.filter(due).values_list("plan__pk", flat=True),
        *Step.objects.filter(due, looking_up=False).values_list("plan__pk", flat=True),
        *Gate.objects.filter(due).values_list("plan__pk", flat=True),
        *Plan.objects.filter(due).values_list("pk", flat=True),
        *Plan.objects.filter(ended_at=None, policy_version__lt=in_force().number).values_list("pk", flat=True)[:50],
    }
    for plan_pk in sorted(plans):
        try:
            with _impatiently(), changing(plan_pk) as change:
                _run_timers(change)
        except DATABASE_ERRORS as error:
            report("The timers of a plan must wait", error)
        except Exception:  # one plan's fault must not stop the clocks of the others
            logger.exception("The timers of plan %s failed", plan_pk)


def nudge_workers() -> None:
    for plan_pk in Step.objects.startable().filter(by_worker=True).values_list("plan__pk", flat=True).distinct():
        nudge(RUN_STEPS, plan_pk)
    for step_pk in Step.objects.filter(due_at__lte=timezone.now(), looking_up=True).values_list("pk", flat=True):
        nudge(LOOK_UP_CONTEXT, step_pk)


def forget_old_answers() -> None:
    with writing():
        Answer.objects.filter(created_at__lt=timezone.now() - ANSWERS_KEPT).delete()


def has_lapsed(change: Change, gate: Gate) -> bool:
    """Whether the gate's time is up. While its call may be under way, it waits for the outcome."""
    if gate.expires_at is None or gate.expires_at > change.now:
        return False
    if gate.kind != Gate.Kind.STEP:
        return gate.is_open
    step = change.get(Step, gate.step_id)
    return step.gate_id == gate.pk and is_unclaimed(change, step)


def is_unclaimed(change: Change, step: Step) -> bool:
    """Whether the step's call is still to be made, with no attempt live or in doubt."""
    awaits_retry = step.state == Step.State.WAITING and step.due_at is not None
    return (step.state in Step.UNCLAIMED or awaits_retry) and not attempts.doubtful(change, step)


@contextmanager
def _impatiently() -> Iterator[None]:
    """A process that froze while it held one plan's lock must not stop every other plan's clock."""
    with writing():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SET LOCAL lock_timeout = '500ms'")
        yield


def _run_timers(change: Change) -> None:
    # Each row is tested again just before it is acted on, because acting on an earlier one may have settled it.
    def is_due(row: Attempt | Gate | Step | Plan) -> bool:
        return row.due_at is not None and row.due_at <= change.now

    plan, due = change.plan, Q(due_at__lte=change.now)
    for attempt in filter(is_due, change.rows(Attempt.objects.filter(due, plan=plan))):
        time_out(change, attempt)
    for gate in filter(is_due, change.rows(Gate.objects.filter(due, plan=plan))):
        _gate_timer(change, gate)
    for step in filter(is_due, change.rows(Step.objects.filter(due, plan=plan, looking_up=False))):
        examine(change, step)
    if is_due(plan):
        plan.due_at = None
        advance(change)
        examine_unclaimed(change)


def _gate_timer(change: Change, gate: Gate) -> None:
    if has_lapsed(change, gate):
        verdicts.lapse(change, gate)
    elif gate.expires_at and gate.expires_at <= change.now:
        change.update(gate, due_at=None)  # `examine` tests the expiry again before any retry
    else:
        change.update(gate, due_at=gates.next_due(gate, change.now))
        if gate.is_open:
            groups = sorted({group for r in gate.requirements for group in r.groups(gate.age(change.now))})
            gates.record_gate(change, "gate.escalated", gate, groups=groups)
