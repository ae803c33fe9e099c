"""What people decided about past calls, for trials and suggestions."""

from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

from django.db.models import Q, QuerySet

from plans.models import Decision, Gate, SpotCheck

Outcome = Literal["approved", "rejected", "edited", "revoked"]

STOPPED = Q(state=Gate.State.REJECTED) | Q(edited=True) | Q(revoked=True)
_BATCH = 500


class Decided(NamedTuple):
    outcome: Outcome
    words: str = ""  # who stopped it, and what they said

    @property
    def is_stopped(self) -> bool:
        return self.outcome != "approved"


def decided_on(step_pks: Collection[int]) -> dict[int, Decided]:
    """By step. Whatever stopped or changed a call outweighs an approval of it, and so does a spot check."""
    found: dict[int, Decided] = {}
    pks = list(step_pks)
    for batch in (pks[start : start + _BATCH] for start in range(0, len(pks), _BATCH)):
        gates = Gate.objects.filter(kind=Gate.Kind.STEP, step__in=batch).order_by("pk")
        approved = gates.filter(state=Gate.State.APPROVED).values_list("step__pk", flat=True)
        found |= dict.fromkeys(approved, Decided("approved"))
        for step, is_edited, note in gates.filter(Q(edited=True) | Q(revoked=True)).values_list(
            "step__pk", "edited", "note"
        ):
            found[step] = Decided("edited" if is_edited else "revoked", note)
        rejections = Decision.objects.filter(gate__in=gates, decision=Decision.Choice.REJECT).order_by("pk")
        for step, name, comment in rejections.values_list("gate__step__pk", "person__name", "comment"):
            found[step] = Decided("rejected", f"{name} rejected it: {comment}")
        checks = _flagged().filter(attempt__step__in=batch)
        for step, name, comment in checks.values_list("attempt__step__pk", "person__name", "comment"):
            found[step] = Decided("rejected", f"{name} said that it should have been asked about: {comment}")
    return found


def any_were_stopped() -> bool:
    return Gate.objects.filter(STOPPED, kind=Gate.Kind.STEP).exists() or _flagged().exists()


def stopped_arguments(tools: Collection[str]) -> Iterator[tuple[dict[str, Any], bool]]:
    """Of every stored call of these tools that a person stopped or changed, each with whether it had run unasked."""
    gates = Gate.objects.filter(STOPPED, kind=Gate.Kind.STEP, step__tool__in=tools)
    yield from ((preview["args"], False) for preview in gates.values_list("preview", flat=True))
    checks = _flagged().filter(attempt__tool__in=tools)
    yield from ((preview["args"], True) for preview in checks.values_list("attempt__preview", flat=True))


def _flagged() -> QuerySet[SpotCheck]:
    return SpotCheck.objects.filter(state=SpotCheck.State.SHOULD_HAVE_ASKED)
