"""A period's report. Each figure counts the rows that one search of Audit gives, and links to that search."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from statistics import median
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Count, Min
from django.urls import reverse

from accounts import user_changes
from accounts.models import User
from approvals.queries.ledger_details import Policies
from audit.index import catch_up
from audit.models import Record
from audit.search import NO_TOOL, Period, Search, matching
from audit.story import Entry, entries
from ledger.models import SYSTEM
from plans.models import Gate
from plans.models.in_force import in_force, numbered
from plans.models.visibility import seen_by

Outcome = Record.Outcome
DECISIONS = (
    *(Outcome.APPROVED, Outcome.REJECTED, Outcome.EDITED, Outcome.REVOKED, Outcome.KEPT, Outcome.HAPPENED),
    *(Outcome.DID_NOT_HAPPEN, Outcome.ANSWERED, Outcome.DECLINED, Outcome.ACKNOWLEDGED, Outcome.OBJECTED),
)
OTHERS = (Outcome.ALLOWED, Outcome.UNAPPROVED, Outcome.REFUSED, Outcome.EXPIRED, Outcome.REPLANNED, Outcome.PURGED)


class Figure(NamedTuple):
    label: str
    value: int
    url: str


@dataclass
class Calls:
    """Of one tool, and if it has an `authority`, of those that ran on it."""

    tool: str
    url: str
    authority: str = ""
    approvers: str = ""
    count: int = 0
    sums: defaultdict[tuple[str, str], Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    @property
    def has_tool(self) -> bool:
        return self.tool != NO_TOOL

    @property
    def money(self) -> list[tuple[str, str, str]]:
        """Each argument, its sum and its currency. A sum is never rounded."""
        return [
            (name, f"{total:.{max(2, -int(total.as_tuple().exponent))}f}", currency)
            for (name, currency), total in sorted(self.sums.items())
        ]


class Reviewer(NamedTuple):
    name: str
    decisions: list[Figure]
    median_seconds: float | None
    longest_seconds: float | None


class Granted(NamedTuple):
    gate: Gate
    people: list[str]
    calls: Figure


class PeriodReport:
    def __init__(self, user: User, period: Period) -> None:
        catch_up()
        self.user, self.period = user, period
        self._records = matching(user, Search(**period.model_dump()))
        counts = dict(self._records.values_list("outcome").annotate(Count("pk")))
        self.effects = self._figure(Outcome.EFFECT, counts)
        self.others = [self._figure(outcome, counts) for outcome in OTHERS]
        self.tools, self.reviewers, self.allowances = self._tools(), self._reviewers(), self._allowances()
        self.purges = list(self._records.filter(outcome=Outcome.PURGED).select_related("plan").order_by("pk"))
        self.halts = self._halts()
        self.policies = [each for each in entries(SYSTEM, ["policy.applied"]) if period.holds(each["at"])]
        self.people = [each for each in reversed(user_changes.changes()) if period.holds(each.at)]

    def link(self, **filters: Any) -> str:
        query = {name: value for name, value in {**self.period.model_dump(), **filters}.items() if value}
        return settings.PLANGATE_URL + reverse("audit", query=query)

    def _figure(self, outcome: Record.Outcome, counts: dict[str, int], **filters: Any) -> Figure:
        return Figure(outcome.value, counts.get(outcome, 0), self.link(outcome=outcome.value, **filters))

    def _tools(self) -> list[tuple[Calls, list[Calls]]]:
        """Each tool's calls with effects, and the same by whose authority they ran."""
        groups: dict[tuple[str, ...], Calls] = {}
        for tool, authority, approvers, amounts in self._effects():
            keys: list[tuple[str, ...]] = [(tool,), (tool, authority, approvers)]
            for key in keys:
                if key not in groups:
                    filters = dict(zip(("tool", "authority", "approvers"), key, strict=False))
                    url = self.link(outcome=Outcome.EFFECT.value, **filters)
                    groups[key] = Calls(tool, url, authority, approvers) if key[1:] else Calls(tool, url)
                groups[key].count += 1
                for of, amount in amounts.items():
                    groups[key].sums[of] += amount
        parts = defaultdict(list)
        for key in sorted(key for key in groups if len(key) > 1 and key[1]):
            parts[key[0]].append(groups[key])
        return [(groups[key], parts[key[0]]) for key in sorted(groups) if len(key) == 1]

    def _effects(self) -> Iterator[tuple[str, str, str, dict[tuple[str, str], Decimal]]]:
        policies, today = Policies(), in_force().policy

        @cache
        def money_of(tool: str, number: int) -> dict[str, Any]:
            """By the policy of the time or, where that marked nothing as money, by today's."""
            found = (
                {name: format for name, format in policy.tool(tool).formats.items() if format.kind == "money"}
                for policy in (numbered(number).policy, today)
            )
            return next(filter(None, found), {})

        rows = self._records.filter(outcome=Outcome.EFFECT).values_list("tool", "authority", "approvers", "args", "at")
        for tool, authority, approvers, text, at in rows.iterator():
            formats = money_of(tool, policies.in_force_at(at))
            args = json.loads(text) if formats and text else {}
            amounts = {
                (name, format.filled(args)): Decimal(str(args[name]))
                for name, format in formats.items()
                if type(args.get(name)) in (int, float)
            }
            yield tool or NO_TOOL, authority, approvers, amounts

    def _reviewers(self) -> list[Reviewer]:
        counts, waits = defaultdict[str, Counter[str]](Counter), defaultdict[str, list[float]](list)
        decisions = self._records.filter(outcome__in=DECISIONS).values_list("actor", "outcome", "waited")
        for name, outcome, waited in decisions.iterator():
            counts[name][outcome] += 1
            if waited is not None:
                waits[name].append(waited)
        made = {outcome for each in counts.values() for outcome in each} | {Outcome.APPROVED, Outcome.REJECTED}
        return [
            Reviewer(
                name,
                [self._figure(outcome, counts[name], person=name) for outcome in DECISIONS if outcome in made],
                median(waits[name]) if waits[name] else None,
                max(waits[name], default=None),
            )
            for name in sorted(counts, key=str.casefold)
        ]

    def _allowances(self) -> list[Granted]:
        """Those that were granted in the period, or covered a call in it."""
        used = dict(self._records.filter(outcome=Outcome.ALLOWED).values_list("gate").annotate(Count("pk")))
        named = self._records.filter(outcome__in=(Outcome.APPROVED, Outcome.ALLOWED)).values("gate")
        gates = Gate.objects.visible_to(self.user).filter(kind=Gate.Kind.ALLOWANCE, pk__in=named)
        gates = gates.annotate(granted_at=Min("decisions__decided_at")).select_related("plan")
        return [
            Granted(
                gate,
                [each.person.name for each in gate.decisions.all() if each.decision == "approve"],
                self._figure(Outcome.ALLOWED, {Outcome.ALLOWED: used.get(gate.pk, 0)}, gate=gate.pk),
            )
            for gate in gates.prefetch_related("decisions__person").order_by("pk")
        ]

    def _halts(self) -> list[Entry]:
        seen = {None, *User.objects.filter(seen_by(self.user, "pk")).values_list("name", flat=True)}
        wanted = self.period.agent.casefold()

        def is_listed(data: dict[str, Any]) -> bool:
            names = {data["agent"], data.get("lead")}
            is_wanted = not (wanted and data["agent"]) or wanted in (name.casefold() for name in names if name)
            return is_wanted and names <= seen

        halts = entries(SYSTEM, ["halt.set", "halt.lifted"])
        return [each for each in halts if self.period.holds(each["at"]) and is_listed(each["data"])]
