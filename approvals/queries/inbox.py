"""What waits for people: the gates that each can decide, those that nobody can, and plans that cannot move."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils.functional import cached_property

from accounts.models import User
from approvals.queries.open_gates import OpenGates
from plans.core.policy.document import Policy
from plans.models import Decision, Gate, Plan, Trigger
from plans.queries.authority import is_too_weak, why_cannot_decide

PER_PAGE = 30
MOST_COUNTED = 99
STUCK_AFTER = timedelta(hours=1)
LATE_NEWS_KEPT = timedelta(days=30)  # an ended plan takes no new version, so nothing else would ever clear it


class Inbox(OpenGates):
    """The open gates that one person can see at one moment, or else those `among` them."""

    def __init__(self, person: User, policy: Policy, now: datetime, among: QuerySet[Gate] | None = None) -> None:
        super().__init__(Gate.objects.visible_to(person).open() if among is None else among, policy, now)
        self.person = person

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
        return self.in_order(self.unattended())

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
