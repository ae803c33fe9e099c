"""Asking who may decide many open gates at once."""

import json
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils.functional import cached_property

from accounts.models import User
from approvals.queries.attendance import Attendance
from plans.core.base.caches import purgeable_cache
from plans.core.evaluation import quorum
from plans.core.policy.document import Policy
from plans.models import Decision, Gate, Plan

# A gate in doubt never expires, and comes first: money may have moved.
BY_URGENCY = (F("expires_at").asc(nulls_first=True), F("critical").desc(), F("pk").asc())


class Terms(NamedTuple):
    """All that bears on who may decide a gate."""

    kind: str
    writer: int | None
    owner: int
    chain: str
    requires: str
    authors: str
    age: float = 0  # as of its last escalation


class OpenGates:
    """They are read as plain rows, at one moment.

    Thousands of gates share a few sets of terms, and authority is checked for one stand-in for each set.
    """

    def __init__(self, gates: QuerySet[Gate], policy: Policy, now: datetime) -> None:
        self._gates, self.policy, self.now = gates, policy, now
        self._places: dict[int, tuple[int, int]] = {}  # by urgency, and whose it is
        self._by_terms: dict[Terms, list[int]] = {}
        unparsed = (Cast(field, TextField()) for field in ("plan__chain", "requires", "authors"))
        rows = self._gates.order_by(*BY_URGENCY).values_list(
            "pk", "kind", "plan__active__writer", "plan__owner", *unparsed
        )
        alike: dict[tuple[str, int | None, int, str, str, str], list[int]] = {}
        for place, row in enumerate(rows):
            self._places[row[0]] = place, row[3]
            alike.setdefault(row[1:], []).append(row[0])
        for shared, pks in alike.items():
            self._sort_by_age(Terms(*shared), pks)

    def unattended(self) -> list[int]:
        """The gates that would not be met even if everyone who may approve, and is not away, did."""
        attendance, given = Attendance(self.policy, self.now), defaultdict(list)
        lacking = set(self._where(lambda gate, writer: not attendance.can_meet(gate, writer)))
        if lacking and attendance.away:  # who may have approved before they went
            made = Decision.objects.filter(gate__in=self._gates, person__in=attendance.away)
            for decision in made.select_related("person", "passkey"):
                given[decision.gate_id].append(decision)
        return [
            pk
            for terms, pks in self._by_terms.items()
            for pk in lacking.intersection(pks)
            if not (given.get(pk) and attendance.can_meet(self._stand_in(terms), terms.writer, given[pk]))
        ]

    def _sort_by_age(self, terms: Terms, pks: list[int]) -> None:
        waits = [level.after for level in quorum.levels(_requirements(terms.requires))]
        if not waits:
            self._by_terms[terms] = pks
            return
        for pk in pks:
            age = (self.now - self._opened.get(pk, self.now)).total_seconds()
            self._by_terms.setdefault(terms._replace(age=max((w for w in waits if w <= age), default=0)), []).append(pk)

    @cached_property
    def _opened(self) -> dict[int, datetime]:
        """Apart, because parsing the times costs more than all the rest."""
        return dict(self._gates.values_list("pk", "opened_at"))

    @cached_property
    def _owners(self) -> dict[int, User]:
        """Their names matter only to teams."""
        return User.objects.in_bulk({terms.owner for terms in self._by_terms}) if self.policy.has_teams else {}

    def _where(self, holds: Callable[[Gate, int | None], bool]) -> list[int]:
        return [pk for terms, pks in self._by_terms.items() if holds(self._stand_in(terms), terms.writer) for pk in pks]

    def _stand_in(self, terms: Terms) -> Gate:
        opened_at = self.now - timedelta(seconds=terms.age)
        requires, authors = json.loads(terms.requires), json.loads(terms.authors)
        plan = Plan(owner=self._owners.get(terms.owner), chain=json.loads(terms.chain))
        return Gate(plan=plan, kind=terms.kind, opened_at=opened_at, requires=requires, authors=authors)


@purgeable_cache(4096)
def _requirements(text: str) -> tuple[quorum.Requirement, ...]:
    return tuple(quorum.Requirement(**fields) for fields in json.loads(text))
