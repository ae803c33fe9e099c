"""How one policy treats a call otherwise than another."""

from math import inf
from typing import Any, Literal, NamedTuple

from ledger.english import english
from plans.core.base import formatting
from plans.core.evaluation.evaluator import Allowed, NeedsApproval, Refused
from plans.core.evaluation.quorum import Requirement

Team = frozenset[str] | None  # the groups of a plan's team, or None if everybody is on it
Kind = Literal["runs", "stops", "other_people", "asked_again", "refused"]


class VerdictSummary(NamedTuple):
    """`is_reviewed` says that a person would first have reviewed the plan which holds the call."""

    verdict: Allowed | Refused | NeedsApproval
    is_reviewed: bool = False
    takes_allowances: bool = False  # of its tool, and the one that covers it if any does
    team: Team = None
    signed: object = None  # of a call that waits: what the policy adds to the preview that people approve

    @property
    def outcome(self) -> Literal["runs", "stops", "refused"]:
        return (
            "runs" if isinstance(self.verdict, Allowed) else "refused" if isinstance(self.verdict, Refused) else "stops"
        )

    @property
    def requirements(self) -> list[Requirement]:
        return self.verdict.requirements if isinstance(self.verdict, NeedsApproval) else []

    @property
    def is_allowable(self) -> bool:
        """Whether an allowance could stand in for its people."""
        return self.takes_allowances and isinstance(self.verdict, NeedsApproval) and self.verdict.in_person is None

    @property
    def why(self) -> str:
        if isinstance(self.verdict, Refused):
            return self.verdict.message
        return " ".join(dict.fromkeys(each.why for each in self.requirements))

    @property
    def words(self) -> str:
        if self.outcome == "stops":
            people = formatting.series(list(dict.fromkeys(_people(each, self.team) for each in self.requirements)))
            return (
                english("needs {people!s}, or their allowance") if self.is_allowable else english("needs {people!s}")
            ).format(people=people)
        if self.outcome == "refused":
            return english("is refused")
        return english("runs once its plan is reviewed") if self.is_reviewed else english("runs with no person")

    def as_json(self) -> dict[str, Any]:
        requires = [each.as_json() for each in self.requirements]
        terms = {"requires": requires, "reviewed": self.is_reviewed, "allowable": self.is_allowable}
        return {"verdict": self.outcome, **terms, "why": self.why}


class VerdictChange(NamedTuple):
    kind: Kind
    is_loosened: bool


def verdict_change(old: VerdictSummary, new: VerdictSummary) -> VerdictChange | None:
    if old.outcome != new.outcome:
        return VerdictChange(new.outcome, new.outcome == "runs" or old.outcome == "refused")
    if new.outcome == "runs" and old.is_reviewed != new.is_reviewed:
        return VerdictChange("stops" if new.is_reviewed else "runs", old.is_reviewed)
    is_loosened = not _is_as_strict(new, old)
    if is_loosened or not _is_as_strict(old, new):
        return VerdictChange("other_people", is_loosened)
    return VerdictChange("asked_again", False) if new.outcome == "stops" and old.signed != new.signed else None


def _is_as_strict(one: VerdictSummary, other: VerdictSummary) -> bool:
    if one.is_allowable and not other.is_allowable:
        return False
    return all(
        any(_holds_as(mine, theirs) and _adds_nobody(mine, one.team, theirs, other.team) for mine in one.requirements)
        for theirs in other.requirements
    )


def _adds_nobody(one: Requirement, own_team: Team, other: Requirement, team: Team) -> bool:
    """Only a group that a rule names reaches beyond the plan's team."""
    if team is None or (other.rule and other.group):
        return True
    is_of_team = one.group is not None and team.issuperset(one.groups(inf))
    return is_of_team or (not (one.rule and one.group) and own_team is not None and own_team <= team)


def _holds_as(one: Requirement, other: Requirement) -> bool:
    escalates_sooner = any(not other.admits([group], after) for after, group in one.levels)
    return one.implies(other) and not escalates_sooner


def _people(required: Requirement, team: Team) -> str:
    if required.group is None:
        people = (english("{quorum} reviewers") if required.quorum > 1 else english("{quorum} reviewer")).format(
            quorum=required.quorum
        )
        if team is not None:
            people = english("{people!s} of {names!s}").format(
                people=people, names=formatting.series(sorted(team), joiner="or") or english("no team")
            )
        return required.with_method(people)
    levels = ", ".join(
        english("or {group} after {duration!s}").format(group=group, duration=formatting.duration(after))
        for after, group in required.levels
    )
    people = english("{quorum} from {group}").format(quorum=required.quorum, group=required.group)
    return required.with_method(
        english("{people!s} ({levels!s})").format(people=people, levels=levels) if levels else people
    )
