"""Erasing a finished plan's content, while its chain of events still verifies."""

import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from ledger import erasure
from ledger.db.transactions import lift_timeouts, writing
from ledger.english import english
from plans.core.evaluation import running_totals
from plans.core.plan.diff import Diff
from plans.errors import Conflict
from plans.models import Comment, Decision, Plan, Step, Tally, Version
from plans.runtime.base.change import Change
from plans.runtime.base.plan_rows import lock_plan
from plans.runtime.base.retry import retrying
from plans.runtime.scheduling.call_history import ChangeReader
from plans.runtime.state import totals
from plans.runtime.state.ending import end_plan
from plans.runtime.transaction import plan_transaction

PURGED_GOAL = english("Purged plan")
_QUIET = english("Nothing had happened in it for a long time.")


def purge_tree(plan: Plan, forget: Callable[[Plan, datetime], None]) -> int:
    """Returns how many events lost their data. `forget` first erases what the apps above hold of each plan."""
    if plan.root:
        message = english(
            "{plan} is part of {root}, which holds its result. Purge that, and its whole tree goes."
        ).format(plan=plan, root=plan.root)
        raise Conflict("child_plan", message)
    with writing():
        lift_timeouts()
        lock_plan(plan.pk, None)
        tree = list(plan.tree().order_by("pk"))
        for each in tree:
            _require_finished(each)
        return sum(_purge(each.pk, forget) for each in reversed(tree))  # a child reads its parent's steps


def old_plans(before: datetime) -> QuerySet[Plan]:
    """The roots in whose trees nothing has happened since then, and which have ended or are runs."""
    moved = Plan.objects.filter(root=OuterRef("pk"), moved_at__gte=before)
    roots = Plan.objects.filter(~Exists(moved), root=None, purged_at=None, moved_at__lt=before)
    return roots.filter(Q(ended_at__isnull=False) | Q(kind__in=[Plan.Kind.RUN, Plan.Kind.CALL])).order_by("pk")


@retrying
def end_quiet_run(plan: Plan, before: datetime) -> None:
    """Nobody will come to close it. It stays as it is if it has moved since, or anything in it is still open."""
    with plan_transaction(plan.pk) as change:
        run = change.plan
        if run.has_ended or run.moved_at >= before or run.running or run.gates.open().exists():
            return
        if run.is_quiet and not run.is_paused:
            run.closed = True
            change.record("plan.closed", reason=_QUIET)
        else:
            end_plan(change, Plan.State.CANCELLED, reason=_QUIET)


def _purge(plan_pk: int, forget: Callable[[Plan, datetime], None]) -> int:
    with plan_transaction(plan_pk) as change:
        plan = change.plan
        forget(plan, change.now)
        _keep_running_totals(change)
        _delete_progress(plan)
        _blank_versions(plan)
        plan.goal, plan.purged_at = PURGED_GOAL, change.now
        plan.open_triggers = plan.added_constraints = plan.writes = plan.rejections = 0
        plan.parent_step = plan.parent_attempt = plan.project = None
        plan.on_behalf_of, plan.users_at_address, plan.message_count = "", [], 0
        erased = erasure.erase_data(plan.plan_id)
        change.record("plan.purged", events=erased)
    return erased


def _require_finished(plan: Plan) -> None:
    """Nothing may be left that a person or a runner still has to answer for."""
    if not plan.has_ended:
        raise Conflict(
            "plan_not_ended",
            english("{plan} is {state!s}. Only a plan that has ended can be purged.").format(
                plan=plan, state=plan.state
            ),
        )
    if gate := plan.gates.open().first():
        raise Conflict(
            "gate_open",
            english("{plan} still has gate {gate} open, about an effect. Decide it first.").format(
                plan=plan, gate=gate.pk
            ),
        )
    if attempt := plan.attempts.filter(due_at__isnull=False).first():
        message = english("{plan} may still get a result from {attempt}, until {when}.").format(
            plan=plan, attempt=attempt, when=format(attempt.due_at, "%Y-%m-%d %H:%M:%S %Z")
        )
        raise Conflict("attempt_out", message)
    if step := plan.steps.exclude(state__in=Step.ENDED).first():
        raise Conflict(
            "undo_unfinished",
            english("{plan} has yet to run {step}. Wait for that, or revoke its approval.").format(
                plan=plan, step=step
            ),
        )


def _keep_running_totals(change: Change) -> None:
    """Leave the plan's amounts in the windows that still count them, or a purge would free an agent to spend more."""
    plan, rules = change.plan, change.policy.rules
    windows = {}
    for rule in (rule for rule in rules if rule.sum):
        for series in ChangeReader(change).agent_series(rule):
            totals.bring_up_to_date(series)
            windows[series.name] = running_totals.window_of(rule, is_lone_call=plan.is_lone_call)
    own = Tally.objects.filter(attempt__plan=plan)
    # Tallies are cumulative, so they go by whole series. Any other series is filled again from attempts if it is read.
    Tally.objects.filter(series__in=own.exclude(series__in=windows).values("series")).delete()
    for name, per in set(own.values_list("series", "per")):
        rows = Tally.objects.filter(series=name, per=per)
        if rows.aggregate(last=Max("at"))["last"] < change.now - windows[name]:
            rows.delete()


def _delete_progress(plan: Plan) -> None:
    # A step points at rows that point back at it. `until` keeps two undo steps from passing for one current step.
    plan.steps.update(gate=None, artifact=None, undoes=None, until=0)
    plan.attempts.update(gate=None)
    plan.calls.update(
        step=None, asked="", awaited_until=None
    )  # an id stays taken, or a replay would make its call again
    for rows in (
        Comment.objects.filter(version__plan=plan),
        Decision.objects.filter(gate__plan=plan),
        plan.idempotency_records.all(),
        plan.messages.all(),
        plan.amendment_drafts.all(),
        plan.spot_checks.all(),
        plan.secrets.all(),
        plan.constraints.all(),
        plan.feedback.all(),
        plan.triggers.all(),
        plan.checkpoints.all(),
        plan.effects.all(),
        plan.artifacts.all(),
        plan.allowances.all(),
        plan.gates.all(),
        plan.attempts.all(),
        plan.steps.all(),
    ):
        rows.delete()


def _blank_versions(plan: Plan) -> None:
    """Each gets a new id, because other processes cache its document under the old one."""
    blank: dict[str, Any] = {
        "why": "",
        "resolves": [],
        "durations": {},
        "warnings": [],
        "last_states": None,
        "patch": None,
        "amendment": None,
    }
    document = {"plan_id": plan.plan_id, "goal": PURGED_GOAL, "steps": []}
    for pk in list(plan.versions.values_list("pk", flat=True)):
        new_pk = uuid.uuid4()
        Version.objects.filter(pk=pk).update(id=new_pk, document=document, diff=Diff().as_json(), **blank)
        if plan.active_id == pk:
            plan.active_id = new_pk
