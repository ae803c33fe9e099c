"""Keeping the tables of Audit and Insights level with the ledger, apart from the changes that people wait for.

A timer reads the plans that have come to rest, and each reader first reads the few that are left.
"""

import time
from datetime import datetime, timedelta

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from audit import counters
from audit.measures import measures
from audit.models import Indexed, Measure, Record
from audit.records import records
from audit.story import Story, entries
from ledger import long_texts
from ledger.db.transactions import lock, writing
from ledger.models import LongText
from plans.models import Plan
from plans.models.in_force import in_force

AT_REST = timedelta(seconds=30)
SECONDS_PER_RUN = 1  # so that a backlog leaves the processor to requests and steps
EVENTS_PER_REST = 1000
RECORDS_PER_SLICE = 200
WATCHED_REST = timedelta(seconds=5)


def catch_up() -> None:
    for pk in list(_behind().values_list("pk", flat=True)):
        index_plan(Plan.objects.get(pk=pk))


def index_resting_plans() -> datetime | None:
    """Returns when the next plan will have come to rest."""
    end, later = time.monotonic() + SECONDS_PER_RUN, []
    for pk, moved_at, ended_at, events in list(_behind().values_list("pk", "moved_at", "ended_at", "indexed__seq")):
        # Its figures need all its events, so a long run that goes on now and then is not read at every pause.
        rests_at = moved_at + AT_REST * max(1, (events or 0) / EVENTS_PER_REST)
        if ended_at is None and rests_at > timezone.now():
            later.append(rests_at)
        elif time.monotonic() > end:
            return timezone.now()
        else:
            index_plan(Plan.objects.get(pk=pk))
    return min(later, default=None)


def index_for_monitoring() -> datetime | None:
    """For a reader that comes every few seconds, and cannot wait for a busy plan to rest. Returns when more is due.

    A long plan is read less often, since all its events are read each time.
    """
    end, later = time.monotonic() + SECONDS_PER_RUN, []
    behind = _behind().order_by(F("indexed__moved_at").asc(nulls_last=True), "pk")
    for pk, read_as_of, events in list(behind.values_list("pk", "indexed__moved_at", "indexed__seq")):
        due_at = read_as_of and read_as_of + WATCHED_REST * (events // EVENTS_PER_REST)
        if due_at and due_at > timezone.now():
            later.append(due_at)
        elif time.monotonic() > end:
            return timezone.now()
        else:
            index_plan(Plan.objects.get(pk=pk))
    return min(later, default=None)


def index_plan(plan: Plan) -> None:
    """`plan` was read before its events are, so if it moves meanwhile it is still found to be behind."""
    events = list(entries(plan.plan_id))
    story, last = Story(events), events[-1]["seq"]
    # A purged plan keeps the numbers that it had.
    shares = measures(plan, story) if len(story.events) == len(events) else None
    done = Indexed.objects.filter(plan=plan).values_list("seq", flat=True).first() or 0
    found = list(records(plan, story, done))
    counted = [each for each in counters.increments(story, in_force().policy) if each.seq > done]
    while len(found) > RECORDS_PER_SLICE:
        some, found = found[:RECORDS_PER_SLICE], found[RECORDS_PER_SLICE:]
        with writing():
            _store(plan, some, counted, some[-1].seq).save(update_fields=["seq"])
    with writing():
        indexed = _store(plan, found, counted, last)
        # A purge may have come since the events were read.
        if shares and Plan.objects.filter(pk=plan.pk, purged_at=None).exists():
            plan.measures.all().delete()
            Measure.objects.bulk_create(shares, batch_size=500)
        indexed.moved_at = plan.moved_at
        indexed.save(update_fields=["seq", "moved_at"])


def _store(plan: Plan, found: list[Record], counted: list[counters.Increment], upto: int) -> Indexed:
    """Another reader may have stored some of them meanwhile. A purge has, so nothing that it erased comes back."""
    lock("index")  # one for all plans, which share the counters
    indexed, _ = Indexed.objects.get_or_create(plan=plan)
    new = [record for record in found if record.seq > indexed.seq]
    texts: dict[str, str] = {}
    for record in new:
        record.args, own = long_texts.split(plan.plan_id, record.args)
        texts |= own
    stored = set(LongText.objects.filter(pk__in=texts).values_list("pk", flat=True)) if texts else set()
    rows = [LongText(key=key, stream=plan.plan_id, text=texts[key]) for key in texts.keys() - stored]
    LongText.objects.bulk_create(rows, ignore_conflicts=True)  # for events that an earlier release stored whole
    Record.objects.bulk_create(new)
    counters.add(plan, [each for each in counted if indexed.seq < each.seq <= upto])
    indexed.seq = max(indexed.seq, upto)
    return indexed


def _behind() -> QuerySet[Plan]:
    return Plan.objects.filter(Q(indexed=None) | ~Q(indexed__moved_at=F("moved_at")))
