"""What waits for people: the gates that each can decide, those that nobody can, and plans that cannot move."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from accounts.models import Role, User
from plans.core.base.caches import purgeable_cache
from plans.core.evaluation import quorum
from plans.core.policy.document import Policy
from plans.models import Decision, Gate, Plan, Trigger
from plans.queries.approvers import as_approver
from plans.queries.authority import is_too_weak, why_cannot_decide

PER_PAGE = 30
MOST_COUNTED = 99
STUCK_AFTER = timedelta(hours=1)
LATE_NEWS_KEPT = timedelta(days=30)  # an ended plan takes no new version, so nothing else would ever clear it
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


class Inbox:
    """The open gates that one person can see at one moment, or else those `among` them.

    They are read as plain rows. Thousands of gates share a few sets of terms, and authority is checked for one
    stand-in for each set.
    """

    def __init__(self, person: User, policy: Policy, now: datetime, among: QuerySet[Gate] | None = None) -> None:
        self.person, self.policy, self.now = person, policy, now
        self._gates = Gate.objects.visible_to(person).open() if among is None else among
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

    @property
    def count(self) -> int:
        return len(self._places)

    @cached_property
    def open(self) -> list[int]:
        return self.in_order(self._places)

    def waiting(self) -> list[int]:
        """The gates that the person may decide, and has not in a way that counts."""
        person = self.person
        made = Decision.objects.filter(person=person, gate__in=self._gates)
        decided = set(made.values_list("gate", flat=True))
        if decided:
            if not decided.intersection(self._where(_lists_ways)):
                made = made.filter(via="chat")  # every other way counts there
            whole = made.select_related("person", "passkey", "gate__plan__owner").defer("gate__preview")
            decided -= {each.gate_id for each in whole if is_too_weak(each, each.gate, self.policy, self.now)}
        theirs = self._where(lambda gate, writer: not why_cannot_decide(person, gate, self.policy, self.now, writer))
        return self.in_order(pk for pk in theirs if pk not in decided)

    def undecidable(self) -> list[int]:
        """The gates whose quorum would not be met even if everyone who may approve did."""
        people = list(User.objects.filter(is_active=True, role__in=[Role.REVIEWER, Role.ADMIN]))

        def lacks_people(gate: Gate, writer: int | None) -> bool:
            able = (person for person in people if not why_cannot_decide(person, gate, self.policy, self.now, writer))
            everyone = [as_approver(gate.plan, person, self.policy, gate.requirements) for person in able]
            return not quorum.is_met(gate.requirements, everyone, gate.age(self.now))

        return self.in_order(self._where(lacks_people))

    def in_order(self, pks: Iterable[int]) -> list[int]:
        """Agents fill each page in turns, so that none buries another. Within a page the most urgent come first."""
        place = self._places.__getitem__
        turns: dict[int, int] = {}
        taken: Counter[int] = Counter()
        for pk in sorted(pks, key=place):
            agent = place(pk)[1]
            turns[pk] = taken[agent] = taken[agent] + 1
        dealt = sorted(turns, key=turns.__getitem__)
        return [pk for at in range(0, len(dealt), PER_PAGE) for pk in sorted(dealt[at : at + PER_PAGE], key=place)]

    def _sort_by_age(self, terms: Terms, pks: list[int]) -> None:
        waits = sorted(required.escalate_after for required in _requirements(terms.requires) if required.escalate_after)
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
        def stand_in(terms: Terms) -> Gate:
            opened_at = self.now - timedelta(seconds=terms.age)
            requires, authors = json.loads(terms.requires), json.loads(terms.authors)
            plan = Plan(owner=self._owners.get(terms.owner), chain=json.loads(terms.chain))
            return Gate(plan=plan, kind=terms.kind, opened_at=opened_at, requires=requires, authors=authors)

        return [pk for terms, pks in self._by_terms.items() if holds(stand_in(terms), terms.writer) for pk in pks]


def count_waiting(person: User, policy: Policy, now: datetime) -> int:
    """How many gates wait for the person. It stops reading once it is past `MOST_COUNTED`."""
    visible = Gate.objects.visible_to(person)
    gates, size = visible.open(), 2 * MOST_COUNTED
    while True:
        some = Inbox(person, policy, now, visible.filter(pk__in=gates.values("pk")[:size]))
        if (count := len(some.waiting())) > MOST_COUNTED or some.count < size:
            return count
        size *= 50


def stuck_plans(user: User, now: datetime) -> QuerySet[Plan]:
    """Plans that no gate will move on, and ended ones of which something was learnt too late to act on."""
    no_gate = ~Exists(Gate.objects.open().filter(plan=OuterRef("pk")))
    stalled = Q(moved_at__lte=now - STUCK_AFTER) | Q(state=Plan.State.NEEDS_REPLAN)
    live = Q(state__in=[state for state in Plan.State if state not in Plan.FINAL], is_quiet=False)
    late = Trigger.objects.open().filter(raised_at__gt=F("plan__ended_at"))
    late = late.filter(raised_at__gt=now - LATE_NEWS_KEPT)
    # What waits for a child, or is paused from above, is listed through the plan that causes it.
    waits = Q(paused_above=True) | Q(Exists(Plan.objects.visible_to(user).filter(parent=OuterRef("pk"), ended_at=None)))
    stuck = (live & stalled & no_gate & (~waits | Q(state=Plan.State.NEEDS_REPLAN))) | Q(pk__in=late.values("plan"))
    return Plan.objects.visible_to(user).filter(stuck).order_by("-moved_at", "pk")


def _lists_ways(gate: Gate, _: int | None) -> bool:
    return any(requirement.via for requirement in gate.requirements)


@purgeable_cache(4096)
def _requirements(text: str) -> tuple[quorum.Requirement, ...]:
    return tuple(quorum.Requirement(**fields) for fields in json.loads(text))
