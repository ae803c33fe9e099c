"""What waits for people: the gates that each can decide, those that nobody can, and plans that cannot move."""

from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from accounts.models import Role, User
from approvals.authority import obstacle
from plans.core import quorum
from plans.core.policy import Policy
from plans.models import Decision, Gate, Plan, Trigger

STUCK_AFTER = timedelta(hours=1)
LATE_NEWS_KEPT = timedelta(days=30)  # an ended plan takes no new version, so nothing else would ever clear it
# A gate in doubt never expires, and comes first: money may have moved.
BY_URGENCY = (F("expires_at").asc(nulls_first=True), F("critical").desc(), F("pk").asc())


class Inbox:
    """The open gates at one moment, most urgent first. Read in one query, and without their previews."""

    def __init__(self, policy: Policy, now: datetime) -> None:
        self.policy, self.now = policy, now
        gates = Gate.objects.open().order_by(*BY_URGENCY).only("kind", "requires", "authors", "opened_at")
        self._gates = [(gate, gate.writer) for gate in gates.annotate(writer=F("plan__active__writer"))]

    @property
    def open(self) -> list[int]:
        return [gate.pk for gate, _ in self._gates]

    def waiting_for(self, person: User) -> list[int]:
        """The gates that the person may decide, and has not."""
        decided = set(
            Decision.objects.filter(person=person, gate__state=Gate.State.OPEN).values_list("gate", flat=True)
        )
        return [
            gate.pk
            for gate, writer in self._gates
            if gate.pk not in decided and not obstacle(person, gate, self.policy, self.now, writer)
        ]

    def undecidable(self) -> list[int]:
        """The gates whose quorum would not be met even if everyone who may approve did."""
        people = list(User.objects.filter(is_active=True, role__in=[Role.REVIEWER, Role.ADMIN]))
        known: dict[object, bool] = {}

        def can_be_met(gate: Gate, writer: int | None) -> bool:
            # Thousands of gates share a few sets of terms, and each set is put to every person only once.
            age = gate.age(self.now)
            terms = (gate.kind, writer, *gate.authors, *((r.quorum, *r.groups(age)) for r in gate.requirements))
            if terms not in known:
                able = [person.groups for person in people if not obstacle(person, gate, self.policy, self.now, writer)]
                known[terms] = quorum.is_met(gate.requirements, able, age)
            return known[terms]

        return [gate.pk for gate, writer in self._gates if not can_be_met(gate, writer)]


def stuck_plans(now: datetime) -> QuerySet[Plan]:
    """Plans that no gate will move on, and ended ones of which something was learnt too late to act on."""
    no_gate = ~Exists(Gate.objects.open().filter(plan=OuterRef("pk")))
    halted = Q(moved_at__lte=now - STUCK_AFTER) | Q(state=Plan.State.NEEDS_REPLAN)
    live = Q(state__in=[state for state in Plan.State if state not in Plan.FINAL])
    late = Trigger.objects.filter(resolved_by=None, raised_at__gt=F("plan__ended_at"))
    late = late.filter(raised_at__gt=now - LATE_NEWS_KEPT)
    return Plan.objects.filter((live & halted & no_gate) | Q(pk__in=late.values("plan"))).order_by("-moved_at", "pk")
