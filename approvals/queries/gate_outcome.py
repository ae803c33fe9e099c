"""How a gate closed, in the word that is true of it. Its state alone would call a revoked approval "void"."""

from typing import NamedTuple

from django.utils.translation import gettext, gettext_lazy

from plans.models import Attempt, Decision, Gate, Step
from plans.wording import Words

State = Gate.State


class Outcome(NamedTuple):
    word: Words
    like: str  # the state whose colour and icon it takes
    by: list[str]


_ANSWERS: dict[tuple[str, str], tuple[Words, str]] = {
    (Gate.Kind.IN_DOUBT, State.APPROVED): (gettext_lazy("It happened"), "succeeded"),
    (Gate.Kind.IN_DOUBT, State.REJECTED): (gettext_lazy("It did not happen"), "skipped"),
    (Gate.Kind.UNAPPROVED, State.APPROVED): (gettext_lazy("Acknowledged"), "skipped"),
    (Gate.Kind.UNAPPROVED, State.REJECTED): (gettext_lazy("Objected to"), "failed"),
    (Gate.Kind.QUESTION, State.APPROVED): (gettext_lazy("Answered"), "succeeded"),
    (Gate.Kind.QUESTION, State.REJECTED): (gettext_lazy("Declined"), "failed"),
}


def outcome_of(gate: Gate, decisions: list[Decision], voider: str | None) -> Outcome:
    def who(choice: str) -> list[str]:
        return [decision.person.name for decision in decisions if decision.decision == choice and not decision.lapsed]

    if voider:
        return (
            Outcome(gettext("Edited"), "void", [voider])
            if gate.edited
            else Outcome(gettext("Revoked"), "rejected", [voider])
        )
    if gate.replaced_by_id:
        return _of_allowed_call(gate)
    if gate.kind == Gate.Kind.ALLOWANCE and (granters := who(Decision.Choice.APPROVE)) and gate.state != State.REJECTED:
        return Outcome(
            gettext("Granted") if gate.state == State.APPROVED else gettext("Granted, and ended"), "approved", granters
        )
    if keepers := who(Decision.Choice.KEEP):
        return Outcome(gettext("Result kept"), "void", keepers)
    word, like = _ANSWERS.get((gate.kind, gate.state), (gate.get_state_display(), gate.state))
    choices: dict[str, str] = {State.APPROVED: Decision.Choice.APPROVE, State.REJECTED: Decision.Choice.REJECT}
    return Outcome(word, like, who(choices.get(gate.state, "")))


def _of_allowed_call(gate: Gate) -> Outcome:
    """Its call stopped waiting when an allowance came to cover it."""
    made = Attempt.objects.filter(step=gate.step_id, allowance__gate=gate.replaced_by_id)
    if granters := made.values_list("allowed_by", flat=True).first():
        return Outcome(gettext("Allowed"), "approved", granters)
    is_covered = Step.objects.filter(gates=gate, allowance__gate=gate.replaced_by_id, state=Step.State.READY)
    if gate.replaced_by and is_covered.exists():
        return Outcome(
            gettext("Allowed"), "approved", [each.person.name for each in gate.replaced_by.counted_approvals]
        )
    return Outcome(gettext("Not made under its allowance"), "void", [])
