"""A purge in every app: the runtime's rows, notifications, the index, caches and the database's files."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.apps import apps
from django.utils import timezone

from approvals.notifications.batches import retract
from audit.figures import BY_TOOL
from audit.index import index_plan
from audit.models import Record
from ledger import erasure
from plans.core.base import caches, sandbox
from plans.errors import Conflict
from plans.models import Plan
from plans.runtime.actions.purge_plan import end_quiet_run, old_plans, purge_tree
from plans.storage import graphs

FORGET_WITHIN = timedelta(seconds=30)


def purge(plan: Plan) -> int:
    """Returns how many events lost their data. Follow it with `scrub_files`. A second purge does no harm."""
    erased = purge_tree(plan, _forget)
    _empty_caches()
    return erased


def purge_older(before: datetime) -> Iterator[tuple[Plan, str | None]]:
    """Purge what has stood still since then. Gives each plan, with why it had to be left if it was."""
    for plan in list(old_plans(before)):
        try:
            end_quiet_run(plan, before)
            purge_tree(plan, _forget)
            yield plan, None
        except Conflict as conflict:
            yield plan, conflict.message
    _empty_caches()


def _forget(plan: Plan, now: datetime) -> None:
    index_plan(plan)
    plan.records.update(**dict.fromkeys(Record.CONTENT, ""))
    plan.measures.filter(figure__in=BY_TOOL).delete()
    retract(plan, now)


def scrub_files(*, rewrite: bool = True) -> bool:
    models = (model for app in ("ledger", "plans", "approvals", "plangate") for model in apps.all_models[app].values())
    # Events are never deleted, and theirs is the largest table.
    tables = [model._meta.db_table for model in models if model._meta.label != "ledger.Event"]
    return erasure.scrub(tables, rewrite=rewrite)


def forget_purged_plans() -> datetime | None:
    """A timer: the command that purges cannot reach this process's caches."""
    now = timezone.now()
    if not Plan.objects.filter(
        state__in=Plan.FINAL, moved_at__gt=now - FORGET_WITHIN, purged_at__isnull=False
    ).exists():
        return None
    _empty_caches()
    return now


def _empty_caches() -> None:
    graphs.forget_all()
    caches.forget_all()
    sandbox.retire_children()
