"""What waits for people: the gates that each can decide, those that nobody can, and plans that cannot move."""

import json
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from accounts.models import Role, User
from approvals.authority import obstacle
from plans.core import quorum
from plans.core.caches import purgeable_cache
from plans.core.policy import Policy
from plans.models import Decision, Gate, Plan, Trigger

STUCK_AFTER = timedelta(hours=1)
LATE_NEWS_KEPT = timedelta(days=30)  # an ended plan takes no new version, so nothing else would ever clear it
# A gate in doubt never expires, and comes first: money may have moved.
BY_URGENCY = (F("expires_at").asc(nulls_first=True), F("critical").desc(), F("pk").asc())


class Inbox:
    """The open gates that one person can see at one moment, most urgent first.

    Every page counts these, so they are read in one query and as plain rows. Thousands of gates share a few sets of
    terms, and `obstacle` is asked about one stand-in for each set.
    """

    def __init__(self, person: User, policy: Policy, now: datetime) -> None:
        self.person, self.policy, self.now = person, policy, now
        self._gates = Gate.objects.visible_to(person).open()
        self._terms: dict[int, Hashable] = {}
        self._stand_ins: dict[Hashable, tuple[Gate, int | None]] = {}
        unparsed = Cast("requires", TextField()), Cast("authors", TextField())
        gates = self._gates.order_by(*BY_URGENCY)
        for pk, kind, opened_at, writer, requires, authors in gates.values_list(
            "pk", "kind", "opened_at", "plan__active__writer", *unparsed
        ):
            age = (now - opened_at).total_seconds()
            terms = (kind, writer, authors, *[(r.quorum, *r.groups(age)) for r in _requirements(requires)])
            self._terms[pk] = terms
            if terms not in self._stand_ins:
                gate = Gate(kind=kind, opened_at=opened_at, requires=json.loads(requires), authors=json.loads(authors))
                self._stand_ins[terms] = gate, writer

    @property
    def open(self) -> list[int]:
        return list(self._terms)

    def waiting(self) -> list[int]:
        """The gates that the person may decide, and has not."""
        person = self.person
        made = Decision.objects.filter(person=person, gate__in=self._gates)
        decided = set(made.values_list("gate", flat=True))
        theirs = self._where(lambda gate, writer: not obstacle(person, gate, self.policy, self.now, writer))
        return [pk for pk in theirs if pk not in decided]

    def undecidable(self) -> list[int]:
        """The gates whose quorum would not be met even if everyone who may approve did."""
        people = list(User.objects.filter(is_active=True, role__in=[Role.REVIEWER, Role.ADMIN]))

        def lacks_people(gate: Gate, writer: int | None) -> bool:
            able = [person.groups for person in people if not obstacle(person, gate, self.policy, self.now, writer)]
            return not quorum.is_met(gate.requirements, able, gate.age(self.now))

        return self._where(lacks_people)

    def _where(self, holds: Callable[[Gate, int | None], bool]) -> list[int]:
        matching = {terms for terms, stand_in in self._stand_ins.items() if holds(*stand_in)}
        return [pk for pk, terms in self._terms.items() if terms in matching]


def stuck_plans(user: User, now: datetime) -> QuerySet[Plan]:
    """Plans that no gate will move on, and ended ones of which something was learnt too late to act on."""
    no_gate = ~Exists(Gate.objects.open().filter(plan=OuterRef("pk")))
    halted = Q(moved_at__lte=now - STUCK_AFTER) | Q(state=Plan.State.NEEDS_REPLAN)
    live = Q(state__in=[state for state in Plan.State if state not in Plan.FINAL], is_quiet=False)
    late = Trigger.objects.filter(resolved_by=None, raised_at__gt=F("plan__ended_at"))
    late = late.filter(raised_at__gt=now - LATE_NEWS_KEPT)
    stuck = (live & halted & no_gate) | Q(pk__in=late.values("plan"))
    return Plan.objects.visible_to(user).filter(stuck).order_by("-moved_at", "pk")


@purgeable_cache(4096)
def _requirements(text: str) -> tuple[quorum.Requirement, ...]:
    return tuple(quorum.Requirement(**fields) for fields in json.loads(text))
