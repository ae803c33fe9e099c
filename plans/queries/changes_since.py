"""What may have changed the thing that a plan has read.

As in a running total, the work of a sub-agent is also that of each agent above it.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q

from ledger.models import SYSTEM, Event
from plans.models import Attempt, Plan


class CallSince(NamedTuple):
    plan_pk: int
    preview: dict[str, Any]
    ended_at: datetime | None


def calls_since(read: Attempt, after_pk: int, until: datetime | None) -> Iterator[CallSince]:
    """The calls with effects that were made during or after the read, by or for its agent or an agent above."""
    since = Q(pk__gt=read.pk) | Q(ended_at=None) | Q(ended_at__gt=read.started_at)
    later = Attempt.objects.filter(since, pk__gt=after_pk, has_effects=True).exclude(outcome=Attempt.Outcome.NOTHING)
    later = later.filter(started_at__lt=until) if until else later
    above = _agents_above(read)
    below = Plan.above.through.objects.filter(to_plan__owner__in=[read.agent_id, *above]).values("from_plan")
    # Another agent's delegated step may be the very one that this work is part of, and so cannot end before it.
    others = later.filter(step__delegate="")
    # Three queries, since one with OR would use no index.
    for found in (later.filter(agent=read.agent_id), others.filter(agent__in=above), others.filter(plan__in=below)):
        yield from map(CallSince._make, found.values_list("plan__pk", "preview", "ended_at"))


def has_gap_since(read: Attempt, until: datetime | None) -> bool:
    """Whether a purge or a restore may have taken away the record of such a call."""
    return _has_purged_calls(read, until) or _was_restored(read.started_at, until)


def _has_purged_calls(read: Attempt, until: datetime | None) -> bool:
    ended = Plan.objects.filter(state__in=Plan.FINAL, moved_at__gt=read.started_at)
    purged = ended.filter(purged_at__lte=until) if until else ended.filter(purged_at__isnull=False)
    if not purged.exists():
        return False
    agents = [read.agent_id, *_agents_above(read)]
    streams = purged.filter(Q(owner__in=agents) | Q(above__owner__in=agents)).values("plan_id")
    return Event.objects.filter(stream__name__in=streams, type__startswith="attempt.", at__gt=read.started_at).exists()


def _was_restored(since: datetime, until: datetime | None) -> bool:
    events = Event.objects.filter(stream__name=SYSTEM)
    last_before = events.filter(at__lte=since).order_by("-seq").values("seq")[:1]  # as `at` has no index
    restores = events.filter(seq__gt=last_before, type="backup.restored").select_related("stored")
    restores = restores.filter(at__lte=until) if until else restores
    return any(not (event.data and event.data["source_stopped"]) for event in restores)


def _agents_above(read: Attempt) -> list[int]:
    return list(Plan.objects.filter(below=read.plan_id).values_list("owner", flat=True))
