"""Adding the plans' measures up, for a period and an agent."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from django.db.models import Q, QuerySet, Sum
from django.utils.functional import cached_property

from accounts.models import User
from audit.figures import FIGURES, Figure
from audit.index import catch_up
from audit.models import Measure
from audit.search import Period
from ledger.fields import prose
from ledger.models import Event
from plans.models import Plan
from plans.models.visibility import refusals_seen_by

TRENDS = ("completion", "success")


@dataclass
class Total:
    name: str
    part: float = 0
    whole: float = 0
    by_label: dict[str, "Total"] = field(default_factory=dict)

    @property
    def figure(self) -> Figure:
        return FIGURES[self.name]

    @property
    def value(self) -> float | None:
        """None where there is nothing to count, which is neither 0 nor 1."""
        if self.figure.kind == "count":
            return self.part
        scale = 100 if self.figure.kind == "per_hundred" else 1
        return scale * self.part / self.whole if self.whole else None

    def add(self, part: float, whole: float, label: str | None = None) -> None:
        self.part, self.whole = self.part + part, self.whole + whole
        if label is not None:
            self.by_label.setdefault(label, Total(self.name)).add(part, whole)

    @property
    def ranked(self) -> list[tuple[str, "Total"]]:
        return sorted(self.by_label.items(), key=lambda item: (-(item[1].value or 0), item[0]))


class Span(NamedTuple):
    since: date
    until: date
    totals: dict[str, Total]


class Insights:
    def __init__(self, user: User, period: Period) -> None:
        catch_up()
        self.user, self.period = user, period

    @cached_property
    def totals(self) -> dict[str, Total]:
        totals = {name: Total(name) for name in FIGURES}
        sums = self._measures.values_list("figure", "label").annotate(Sum("part"), Sum("whole"))
        for name, label, part, whole in sums:
            totals[name].add(part, whole, label)
        for codes, count in self._refusals.items():
            totals["valid"].add(0, count, "")
            for code in codes:
                totals["problems"].add(count, 0, code)
        return totals

    @cached_property
    def trend(self) -> list[Span]:
        """Completion and success by day, week or month, whichever gives a readable number of spans."""
        days = self._measures.filter(figure__in=TRENDS, label="").values_list("figure", "day")
        sums = list(days.annotate(Sum("part"), Sum("whole")))
        if not sums:
            return []
        first, last = min(row[1] for row in sums), max(row[1] for row in sums)
        length = (last - first).days
        spans: dict[tuple[date, date], dict[str, Total]] = defaultdict(lambda: {name: Total(name) for name in TRENDS})
        for name, day, part, whole in sums:
            spans[_span_of(day, length)][name].add(part, whole)
        every = dict.fromkeys(_span_of(first + timedelta(n), length) for n in range(length + 1))
        since, until = self.period.since or date.min, self.period.until or date.max
        return [Span(max(start, since), min(end, until), spans[start, end]) for start, end in every]

    def behind(self, figure: str, label: str | None = None) -> QuerySet[Measure]:
        """Each plan's share of a figure, or of one of its labels."""
        shares = self._measures.filter(figure=figure, **({} if label is None else {"label": prose(label)}))
        return shares.select_related("plan__owner")

    def refused_documents(self, code: str | None = None) -> int:
        """First versions that were refused. They count as proposals, and have no plan to link to."""
        return sum(count for codes, count in self._refusals.items() if code is None or code in codes)

    @cached_property
    def _measures(self) -> QuerySet[Measure]:
        days = {"day__gte": self.period.since, "day__lte": self.period.until}
        found = Measure.objects.visible_to(self.user).filter(**{name: day for name, day in days.items() if day})
        if self.period.agent:
            agent = self.period.agent_pk
            below = Plan.objects.visible_to(self.user).filter(above__owner=agent).values("pk")
            found = found.filter(Q(agent=agent) | Q(plan__in=below) if below.exists() else Q(agent=agent))
        return found

    @cached_property
    def _refusals(self) -> Counter[frozenset[str]]:
        events = Event.objects.filter(refusals_seen_by(self.user), type="document.refused")
        events = events.filter(self.period.times(), stored__isnull=False)
        if name := self.period.agent:
            events = events.filter(actor=name)
        return Counter(frozenset(json.loads(text)["codes"]) for text in events.values_list("stored__text", flat=True))


def _span_of(day: date, length: int) -> tuple[date, date]:
    if length < 21:
        return day, day
    if length < 150:
        monday = day - timedelta(day.weekday())
        return monday, monday + timedelta(6)
    return day.replace(day=1), (day.replace(day=1) + timedelta(31)).replace(day=1) - timedelta(1)
