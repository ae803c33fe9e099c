"""What people decided about past calls, for trials and suggestions."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, Literal, NamedTuple

from django.db.models import Q, QuerySet

from ledger.english import english
from plans.core.policy.document import Policy
from plans.models import Decision, Gate, Plan, SpotCheck, Step, Version
from plans.queries.amendments import calls_amended_away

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
        found |= _amended(batch)
        rejections = Decision.objects.filter(gate__in=gates, decision=Decision.Choice.REJECT).order_by("pk")
        for step, name, comment in rejections.values_list("gate__step__pk", "person__name", "comment"):
            found[step] = Decided(
                "rejected", english("{name} rejected it: {comment}").format(name=name, comment=comment)
            )
        checks = _flagged().filter(attempt__step__in=batch)
        for step, name, comment in checks.values_list("attempt__step__pk", "person__name", "comment"):
            found[step] = Decided(
                "rejected",
                english("{name} said that it should have been asked about: {comment}").format(
                    name=name, comment=comment
                ),
            )
    return found


def _amended(step_pks: list[int]) -> Iterator[tuple[int, Decided]]:
    """The steps that an amendment dropped or changed, which is to revoke or edit their calls."""
    steps = Step.objects.filter(pk__in=step_pks, plan__has_amendments=True, until__isnull=False)
    replaced = {(plan, until, id): pk for pk, plan, until, id in steps.values_list("pk", "plan", "until", "step_id")}
    amendments = Version.objects.filter(plan__in=steps.values("plan"), kind=Version.Kind.AMENDMENT)
    for plan, number, changes, name, why in amendments.values_list(
        "plan", "number", "amendment", "author__name", "why"
    ):
        for each in (*changes["dropped"], *changes["values"]) if changes else ():
            if pk := replaced.get((plan, number, each["step"])):
                yield (
                    pk,
                    Decided(
                        "edited" if "after" in each else "revoked",
                        english("{name} amended the plan: {why}").format(name=name, why=why),
                    ),
                )


def any_were_stopped() -> bool:
    stopped, amended = Gate.objects.filter(STOPPED, kind=Gate.Kind.STEP), Plan.objects.filter(has_amendments=True)
    return stopped.exists() or _flagged().exists() or amended.exists()


def stopped_arguments(policy: Policy, is_about: Callable[[str], bool]) -> Iterator[tuple[dict[str, Any], bool]]:
    """Of every stored call of these tools that a person stopped or changed, each with whether it had run unasked."""
    gates = Gate.objects.filter(STOPPED, kind=Gate.Kind.STEP)
    names = {*gates.values_list("step__tool", flat=True), *_flagged().values_list("attempt__tool", flat=True)}
    tools = [name for name in names if name and is_about(name)]
    gates = gates.filter(step__tool__in=tools)
    yield from ((preview["args"], False) for preview in gates.values_list("preview", flat=True))
    checks = _flagged().filter(attempt__tool__in=tools)
    yield from ((preview["args"], True) for preview in checks.values_list("attempt__preview", flat=True))
    yield from ((call["args"], False) for call in calls_amended_away(policy) if is_about(call["tool"]))


def _flagged() -> QuerySet[SpotCheck]:
    return SpotCheck.objects.filter(state=SpotCheck.State.SHOULD_HAVE_ASKED)
