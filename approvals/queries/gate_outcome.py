"""How a gate closed, in the word that is true of it. Its state alone would call a revoked approval "void"."""

from typing import NamedTuple

from plans.models import Decision, Gate

State = Gate.State


class Outcome(NamedTuple):
    word: str
    like: str  # the state whose colour and icon it takes
    by: list[str]


_ANSWERS: dict[tuple[str, str], tuple[str, str]] = {
    (Gate.Kind.IN_DOUBT, State.APPROVED): ("It happened", "succeeded"),
    (Gate.Kind.IN_DOUBT, State.REJECTED): ("It did not happen", "skipped"),
    (Gate.Kind.QUESTION, State.APPROVED): ("Answered", "succeeded"),
    (Gate.Kind.QUESTION, State.REJECTED): ("Declined", "failed"),
}


def outcome_of(gate: Gate, decisions: list[Decision], voider: str | None) -> Outcome:
    def who(choice: str) -> list[str]:
        return [decision.person.name for decision in decisions if decision.decision == choice]

    if voider:
        return Outcome("Edited", "void", [voider]) if gate.edited else Outcome("Revoked", "rejected", [voider])
    if keepers := who(Decision.Choice.KEEP):
        return Outcome("Result kept", "void", keepers)
    word, like = _ANSWERS.get((gate.kind, gate.state), (gate.get_state_display(), gate.state))
    choices: dict[str, str] = {State.APPROVED: Decision.Choice.APPROVE, State.REJECTED: Decision.Choice.REJECT}
    return Outcome(word, like, who(choices.get(gate.state, "")))
