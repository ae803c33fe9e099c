"""What heads each version's part of the history: its triggers, its why, its diff and its reviewers."""

from collections.abc import Collection
from typing import NamedTuple

from django.utils.translation import gettext, gettext_lazy

from ledger.models import Event
from plans.core.plan.diff import FATES
from plans.models import Decision, Gate, Plan, Trigger, Version
from plans.models.in_force import in_force
from plans.queries import revisions
from plans.queries.comparison import changes_of

_TITLES = {
    "edit": gettext_lazy("An edit"),
    "addition": gettext_lazy("An addition"),
    "amendment": gettext_lazy("An amendment"),
}


class Opening(NamedTuple):
    """Where a chapter begins. Additions that follow one another share one, unless they put a text to people."""

    seq: int
    number: int
    is_addition: bool
    versions: int = 1
    text: Gate | None = None
    answers: Gate | None = None  # the text that was sent back before it


class Chapter(NamedTuple):
    version: Version
    first_seq: int
    additions: int
    triggers: list[Trigger]
    reviews: list[Decision]
    text: Gate | None
    answers: Gate | None

    @property
    def title(self) -> str:
        if self.text and self.additions:
            return gettext("A revision") if self.answers else gettext("A text for review")
        if self.additions > 1:
            return gettext("{additions:,} additions").format(additions=self.additions)
        if self.version.number == 1:
            return gettext("The first plan") if self.fates or self.version.plan.purged_at else gettext("The run begins")
        return str(_TITLES.get(self.version.kind, gettext("A replan")))

    @property
    def why(self) -> str:
        """A call that gave no reason has a stand-in."""
        step = self.text.step if self.text and self.additions else None
        return "" if step and self.version.why == f"A call of {step.tool}." else self.version.why

    @property
    def fates(self) -> list[tuple[str, int]]:
        diff = changes_of(self.version)
        return [(fate, len(diff[fate])) for fate in FATES if diff.get(fate)]


def openings(plan: Plan) -> list[Opening]:
    proposals = Event.objects.filter(stream__name=plan.plan_id, type="version.proposed").order_by("seq")
    kinds = plan.versions.order_by("number").values_list("number", "kind")
    found, texts = list[Opening](), revisions.in_run(plan, in_force().policy)
    for seq, (number, kind) in zip(proposals.values_list("seq", flat=True), kinds, strict=False):
        is_addition = kind == Version.Kind.ADDITION
        if is_addition and number not in texts and found and found[-1].is_addition and not found[-1].text:
            found[-1] = found[-1]._replace(versions=found[-1].versions + 1)
        else:
            found.append(Opening(seq, number, is_addition, 1, *texts.get(number, (None, None))))
    return found


def chapters(plan: Plan, wanted: Collection[Opening]) -> list[Chapter]:
    numbers = {opening.number: opening for opening in wanted}
    versions = list(
        plan.versions.filter(number__in=numbers).defer("document").select_related("author").order_by("number")
    )
    triggers = plan.triggers.in_bulk([id for version in versions for id in version.resolves])
    reviews = Decision.objects.filter(gate__plan=plan, gate__kind=Gate.Kind.REVIEW, gate__version__in=numbers)
    decisions = list(reviews.select_related("person", "gate").defer("gate__preview"))
    return [
        Chapter(
            version,
            numbers[version.number].seq,
            numbers[version.number].versions if numbers[version.number].is_addition else 0,
            [triggers[id] for id in version.resolves],
            [decision for decision in decisions if decision.gate.version == version.number],
            numbers[version.number].text,
            numbers[version.number].answers,
        )
        for version in versions
    ]
