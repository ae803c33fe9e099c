"""Who must approve a gate, and whether enough of them have."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from math import inf
from typing import Any, NamedTuple, Self

from ledger.english import english
from plans.core.base import formatting
from plans.core.policy.document import Escalation, GateDefaults, PolicyRule

DEFAULT_EXPIRY = 7 * 86400
DEFAULT_AUTH_METHODS = frozenset({"page", "token", "passkey"})
UNRECORDED = ""  # of a decision that 0.1.0 stored, which came from a page or with a token

# The passkey is last: "a reviewer with a passkey, on the page or in chat" would seem to ask for one.
AUTH_METHOD_WORDS = {
    "page": english("on the page"),
    "chat": english("in chat"),
    "token": english("with a token"),
    "passkey": english("with a passkey"),
}


class Guest(frozenset[str]):
    """The groups of someone who is not on the plan's team, and counts only where a rule of the policy names one."""


class Approver(NamedTuple):
    """A person, as a requirement counts them. With no `auth_method`, they have yet to choose one."""

    groups: Collection[str]
    auth_method: str | None


class Level(NamedTuple):
    """A gate escalates to `group` when it has been open for `after` seconds."""

    after: float
    group: str


@dataclass(frozen=True)
class Requirement:
    """`quorum` different people of `group`, or with no group any reviewers, using one of its `auth_methods`.

    The fields are as the API and the ledger give them, with the first level of escalation apart. Read `levels`.
    """

    group: str | None = None
    quorum: int = 1
    rule: str | None = None
    why: str = ""
    expires: float | None = None
    escalate_after: float | None = None
    escalate_to: str | None = None
    via: tuple[str, ...] | None = None
    escalate_further: tuple[Level, ...] = ()

    def __post_init__(self) -> None:
        if self.escalate_further:
            further = (Level(**each) if isinstance(each, dict) else each for each in self.escalate_further)
            object.__setattr__(self, "escalate_further", tuple(further))
        if self.via is not None:  # JSON has only lists, and their order means nothing
            object.__setattr__(self, "via", tuple(sorted(set(self.via))))

    @classmethod
    def of(cls, rule: PolicyRule, why: str) -> Self:
        require = rule.require
        assert require
        via = None if require.via is None else tuple(require.via)
        return cls(require.group, require.quorum, rule.id, why, via=via).with_times(require.expires, require.escalate)

    def with_times(self, expires: float | None, escalate: Iterable[Escalation]) -> Self:
        levels = sorted({Level(each.after, each.group) for each in escalate})
        after, to = levels[0] if levels else (None, None)
        return replace(self, expires=expires, escalate_after=after, escalate_to=to, escalate_further=tuple(levels[1:]))

    @property
    def levels(self) -> tuple[Level, ...]:
        """The earliest first."""
        if self.escalate_after is None or self.escalate_to is None:
            return ()
        return Level(self.escalate_after, self.escalate_to), *self.escalate_further

    def escalated_to(self, age: float) -> list[str]:
        return [level.group for level in self.levels if age >= level.after]

    @property
    def auth_methods(self) -> frozenset[str]:
        return DEFAULT_AUTH_METHODS if self.via is None else frozenset(self.via)

    @property
    def how(self) -> str:
        """Words to follow its people, if it lists its ways."""
        return "" if self.via is None else f" {in_words(self.via)}"

    def groups(self, age: float) -> list[str]:
        """The groups that may decide a gate of this age, in seconds. None at all means anyone."""
        return [] if self.group is None else list(dict.fromkeys([self.group, *self.escalated_to(age)]))

    def admits(self, groups: Collection[str], age: float) -> bool:
        if isinstance(groups, Guest) and not (self.rule and self.group):
            return False
        return self.group is None or any(group in groups for group in self.groups(age))

    def count(self, people: Iterable[Approver], age: float) -> int:
        """How many of these people count toward the quorum."""
        return sum(
            self.admits(groups, age) and is_among(auth_method, self.auth_methods) for groups, auth_method in people
        )

    def with_method(self, people: str) -> str:
        return (
            people if self.via is None else english("{people!s} {how!s}").format(people=people, how=in_words(self.via))
        )

    def implies(self, other: "Requirement") -> bool:
        """Whether any people who meet this requirement have at least the authority that the other asks for."""
        if not self.auth_methods <= other.auth_methods:
            return False
        if other.group is None:
            return self.quorum >= other.quorum
        is_as_narrow = set(self.groups(inf)) <= set(other.groups(inf))
        return self.group == other.group and is_as_narrow and self.quorum >= other.quorum

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        if further := fields.pop("escalate_further"):
            fields["escalate_further"] = [level._asdict() for level in further]
        via = fields.pop("via")
        return fields if via is None else fields | {"via": list(via)}


def with_defaults(requirements: Iterable[Requirement], defaults: GateDefaults) -> list[Requirement]:
    """They still name no rule, so a level's group counts only within the plan's team, and is not invited."""
    each = list(requirements)
    if any(requirement.rule for requirement in each):
        return each
    return [requirement.with_times(defaults.expires, defaults.escalate) for requirement in each]


def levels(requirements: Iterable[Requirement]) -> list[Level]:
    """Of a whole gate, the earliest first."""
    return sorted({level for requirement in requirements for level in requirement.levels})


def auth_methods(requirements: Collection[Requirement]) -> frozenset[str]:
    """Those that count for all of these. A person decides once, so if none does, those that count for any."""
    each = [requirement.auth_methods for requirement in requirements] or [DEFAULT_AUTH_METHODS]
    return frozenset.intersection(*each) or frozenset.union(*each)


def auth_method_of(decided: Mapping[str, Any]) -> str:
    """What the data of a `gate.decided` counts as. A passkey that was not confirmed proves no more than its sign-in."""
    signed = decided.get("passkey")
    return "page" if signed and not signed["confirmed"] else decided.get("via", UNRECORDED)


def is_among(auth_method: str | None, auth_methods: frozenset[str]) -> bool:
    return auth_method is None or (
        {"page", "token"} <= auth_methods if auth_method == UNRECORDED else auth_method in auth_methods
    )


def in_words(auth_methods: Collection[str]) -> str:
    return formatting.series(
        [words for auth_method, words in AUTH_METHOD_WORDS.items() if auth_method in auth_methods], joiner="or"
    )


def is_met(requirements: Collection[Requirement], approvers: Collection[Approver], age: float) -> bool:
    return bool(requirements) and all(r.count(approvers, age) >= r.quorum for r in requirements)


def named_by_rules(requirements: Iterable[Requirement], age: float) -> list[str]:
    """The groups that the policy asks. One that only the plan asks for is left out: a planner chose it."""
    return sorted({group for r in requirements if r.rule for group in r.groups(age)})


def expiry(requirements: Iterable[Requirement]) -> float:
    return min((r.expires for r in requirements if r.expires), default=DEFAULT_EXPIRY)
