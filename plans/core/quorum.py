"""Who must approve a gate, and whether enough of them have."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self

from plans.core.policy import PolicyRule

DEFAULT_EXPIRY = 7 * 86400


class Guest(frozenset[str]):
    """The groups of someone who is not on the plan's team, and counts only where a rule of the policy names one."""


@dataclass(frozen=True)
class Requirement:
    """`quorum` different people of `group`, or any reviewers if there is no group."""

    group: str | None = None
    quorum: int = 1
    rule: str | None = None
    why: str = ""
    expires: float | None = None
    escalate_after: float | None = None
    escalate_to: str | None = None

    @classmethod
    def of(cls, rule: PolicyRule, why: str) -> Self:
        require = rule.require
        assert require
        after, to = (require.escalate.after, require.escalate.group) if require.escalate else (None, None)
        return cls(require.group, require.quorum, rule.id, why, require.expires, after, to)

    def groups(self, age: float) -> list[str]:
        """The groups that may decide a gate of this age, in seconds. None at all means anyone."""
        if self.group is None:
            return []
        escalated = self.escalate_after is not None and age >= self.escalate_after
        return [self.group, *([self.escalate_to] if self.escalate_to and escalated else [])]

    def admits(self, groups: Collection[str], age: float) -> bool:
        if isinstance(groups, Guest) and not (self.rule and self.group):
            return False
        return self.group is None or any(group in groups for group in self.groups(age))

    def count(self, people: Iterable[Collection[str]], age: float) -> int:
        """How many of these people, each given as their groups, count toward the quorum."""
        return sum(self.admits(groups, age) for groups in people)

    def implies(self, other: "Requirement") -> bool:
        """Whether any people who meet this requirement have at least the authority that the other asks for."""
        if other.group is None:
            return self.quorum >= other.quorum
        is_as_narrow = self.escalate_to in (None, other.escalate_to)
        return self.group == other.group and is_as_narrow and self.quorum >= other.quorum

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def is_met(requirements: Collection[Requirement], approvers: Collection[Collection[str]], age: float) -> bool:
    return bool(requirements) and all(r.count(approvers, age) >= r.quorum for r in requirements)


def named_by_rules(requirements: Iterable[Requirement], age: float) -> list[str]:
    """The groups that the policy asks. One that only the plan asks for is left out: a planner chose it."""
    return sorted({group for r in requirements if r.rule for group in r.groups(age)})


def expiry(requirements: Iterable[Requirement]) -> float:
    return min((r.expires for r in requirements if r.expires), default=DEFAULT_EXPIRY)
