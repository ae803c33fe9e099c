"""Whether the people who are not away can meet a gate, and who else could once it escalates."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.utils.functional import cached_property

from accounts.models import Role, User
from plans.core.evaluation import quorum
from plans.core.policy.document import Policy
from plans.models import Decision, Gate
from plans.queries.approvers import approvers, as_approver
from plans.queries.authority import why_cannot_decide


class Shortage(NamedTuple):
    """Of a gate that those present cannot meet."""

    away: list[User]  # those whose approval it could use
    next_levels: list[tuple[datetime, str]]


class Attendance:
    """At one moment. Each `writer` is the user who wrote the active version of the gate's plan."""

    def __init__(self, policy: Policy, now: datetime) -> None:
        self.policy, self.now = policy, now

    @cached_property
    def _reviewers(self) -> list[User]:
        return list(User.objects.filter(is_active=True, role__in=[Role.REVIEWER, Role.ADMIN]).order_by("name"))

    @cached_property
    def away(self) -> list[User]:
        return [person for person in self._reviewers if person.is_away]

    @cached_property
    def _present(self) -> list[User]:
        away = set(self.away)
        return [person for person in self._reviewers if person not in away]

    def can_meet(
        self, gate: Gate, writer: int | None, decisions: Collection[Decision] = (), at: datetime | None = None
    ) -> bool:
        """Whether the gate would be met, by these decisions and the approval of everyone present who may give it."""
        at, requirements = at or self.now, gate.requirements
        people = approvers(gate, decisions, self.policy)
        for person in self._present:
            if not why_cannot_decide(person, gate, self.policy, at, writer):
                people[person] = as_approver(gate.plan, person, self.policy, requirements)
                if quorum.is_met(requirements, people.values(), gate.age(at)):
                    return True
        return quorum.is_met(requirements, people.values(), gate.age(at))

    def shortage(self, gate: Gate, writer: int | None, decisions: Collection[Decision]) -> Shortage | None:
        if not gate.is_open or self.can_meet(gate, writer, decisions):
            return None
        signed = approvers(gate, decisions, self.policy)
        able = (person for person in self.away if not why_cannot_decide(person, gate, self.policy, self.now, writer))
        return Shortage([person for person in able if person not in signed], self._next_levels(gate, writer, decisions))

    def _next_levels(
        self, gate: Gate, writer: int | None, decisions: Collection[Decision]
    ) -> list[tuple[datetime, str]]:
        """Its coming escalations, up to the first with which it could be met. If none would do, only the next."""
        coming = [(at, group) for at, group in gate.escalations if at > self.now]
        coming = [(at, group) for at, group in coming if gate.expires_at is None or at < gate.expires_at]
        enough = next((at for at, _ in coming if self.can_meet(gate, writer, decisions, at)), None)
        return [(at, group) for at, group in coming if at <= (enough or coming[0][0])]
