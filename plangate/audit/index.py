"""Keeping the tables of Audit and Insights level with the ledger, apart from the changes that people wait for.

A timer reads the plans that have come to rest, and each reader first reads the few that are left.
"""

import time
from datetime import timedelta

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from ledger.db.transactions import lock, writing
from plangate.audit.measures import measures
from plangate.audit.models import Indexed, Measure, Record
from plangate.audit.records import records
from plangate.audit.story import Story, entries
from plans.models import Plan

AT_REST = timedelta(seconds=30)
SECONDS_PER_RUN = 1  # so that a backlog leaves the processor to requests and steps


def catch_up() -> None:
    for pk in list(_behind().values_list("pk", flat=True)):
        index_plan(Plan.objects.get(pk=pk))


def index_resting_plans() -> None:
    resting = Q(ended_at__isnull=False) | Q(moved_at__lt=timezone.now() - AT_REST)
    end = time.monotonic() + SECONDS_PER_RUN
    for pk in list(_behind().filter(resting).values_list("pk", flat=True)):
        index_plan(Plan.objects.get(pk=pk))
        if time.monotonic() > end:
            return


def index_plan(plan: Plan) -> None:
    """`plan` was read before its events are, so if it moves meanwhile it is still found to be behind."""
    events = list(entries(plan.plan_id))
    story = Story(events)
    # A purged plan keeps the numbers that it had.
    shares = measures(plan, story) if len(story.events) == len(events) else None
    with writing():
        lock(f"index:{plan.pk}")
        indexed, _ = Indexed.objects.get_or_create(plan=plan)
        if events[-1]["seq"] > indexed.seq:
            Record.objects.bulk_create(records(plan, story, indexed.seq), batch_size=500)
            indexed.seq = events[-1]["seq"]
        # A purge may have come since the events were read.
        if shares and Plan.objects.filter(pk=plan.pk, purged_at=None).exists():
            plan.measures.all().delete()
            Measure.objects.bulk_create(shares, batch_size=500)
        indexed.moved_at = plan.moved_at
        indexed.save()


def _behind() -> QuerySet[Plan]:
    return Plan.objects.filter(Q(indexed=None) | ~Q(indexed__moved_at=F("moved_at")))
