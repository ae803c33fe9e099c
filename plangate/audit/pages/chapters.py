"""What heads each version's part of the history: its triggers, its why, its diff and its reviewers."""

from collections.abc import Collection
from typing import NamedTuple

from plans.core.diff import FATES
from plans.models import Decision, Gate, Plan, Trigger, Version


class Chapter(NamedTuple):
    version: Version
    first_seq: int
    triggers: list[Trigger]
    reviews: list[Decision]

    @property
    def title(self) -> str:
        if self.version.number == 1:
            return "The first plan"
        return {"edit": "An edit", "addition": "More steps"}.get(self.version.kind, "A replan")

    @property
    def fates(self) -> list[tuple[str, int]]:
        return [(fate, len(self.version.diff[fate])) for fate in FATES if self.version.diff.get(fate)]


def chapters(plan: Plan, numbers: Collection[int], openings: list[int]) -> list[Chapter]:
    versions = list(
        plan.versions.filter(number__in=numbers).defer("document").select_related("author").order_by("number")
    )
    triggers = plan.triggers.in_bulk([id for version in versions for id in version.resolves])
    reviews = Decision.objects.filter(gate__plan=plan, gate__kind=Gate.Kind.REVIEW, gate__version__in=numbers)
    decisions = list(reviews.select_related("person", "gate").defer("gate__preview"))
    return [
        Chapter(
            version,
            openings[version.number - 1],
            [triggers[id] for id in version.resolves],
            [decision for decision in decisions if decision.gate.version == version.number],
        )
        for version in versions
    ]
