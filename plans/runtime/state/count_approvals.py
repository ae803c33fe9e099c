"""Counting a gate's approvals against its requirements, and closing or reopening it by the count."""

from collections.abc import Iterable
from datetime import timedelta
from math import inf
from typing import Any

from django.db.models import Q

from accounts.models import Passkey, User
from ledger.english import english
from plans.core.evaluation import quorum
from plans.core.evaluation.evaluator import FLAGS
from plans.core.evaluation.quorum import Approver, Requirement
from plans.models import Decision, Gate, Step
from plans.queries.approvers import approvers, counts, groups_in, qualifies
from plans.runtime.base.change import Change
from plans.runtime.state import gates
from plans.runtime.state.gates import authors_of


def hypothetical_gate(change: Change, step: Step, requires: list[dict[str, Any]]) -> Gate:
    """The gate that would open on the step's call now, to count people against. It is never stored."""
    authors = authors_of(change, change.number_and_writer(change.plan.active_id)[1], step)
    gate = Gate(plan=change.plan, step=step, kind=Gate.Kind.STEP, requires=requires, authors=authors)
    gate.opened_at, gate.invited = change.now, quorum.named_by_rules(gate.requirements, 0)
    return gate


def approvers_if_met(change: Change, gate: Gate, decided_at: Gate) -> list[User]:
    """Those who approved at `decided_at` and count at `gate`, if together they meet it."""
    decisions = change.select(Decision, Q(gate=decided_at.pk), ["id"])
    for decision in decisions:
        decision.person = change.get(User, decision.person_id)
        if decision.passkey_id:
            decision.passkey = change.get(Passkey, decision.passkey_id)
    people = approvers(gate, decisions, change.policy, change.plan)
    people = {person: approver for person, approver in people.items() if counts(approver, gate, change.now)}
    for decision in decisions if decided_at is gate else ():  # for the record, once the gate has closed
        if decision.lapsed != (decision.decision == Decision.Choice.APPROVE and decision.person not in people):
            change.update(decision, lapsed=not decision.lapsed)
    return list(people) if quorum.is_met(gate.requirements, people.values(), gate.age(change.now)) else []


def memberships(people: Iterable[User], requires: list[dict[str, Any]]) -> dict[str, list[str]]:
    """For the ledger: each of those who were counted, with those of their groups that the requirements name."""
    named = {group for each in requires for group in Requirement(**each).groups(inf)}
    return {person.name: sorted(named.intersection(person.groups)) for person in people}


def can_approve_alone(change: Change, gate: Gate, person: User) -> bool:
    """Whether this person's approval alone would meet the gate, if they gave it in the right way."""
    alone = [Approver(groups_in(change.plan, person, change.policy), None)]
    return quorum.is_met(gate.requirements, alone, gate.age(change.now)) and qualifies(person, gate, change.policy)


def recount_gate(change: Change, gate: Gate, requirements: list[Requirement], flags: list[str]) -> None:
    def gist(of: list[Requirement]) -> list[Any]:
        return [{**requirement.as_json(), "why": None} for requirement in of]

    flags = flags if gate.is_open else sorted({*flags, *gate.flags}, key=list(FLAGS).index)
    changed = gist(requirements) != gist(gate.requirements) or flags != gate.flags
    if changed or gate.is_open:
        change.update(gate, requires=[requirement.as_json() for requirement in requirements], flags=flags)
    met = approvers_if_met(change, gate, gate)
    counted: dict[str, Any] = {"approvers": memberships(met, gate.requires)} if met else {}
    if changed:
        assert gate.expires_at
        change.update(
            gate, expires_at=min(gate.expires_at, change.now + timedelta(seconds=quorum.expiry(requirements)))
        )
        gates.reschedule(change, gate)
        gates.record_gate(change, "gate.changed", gate, **gates.terms(gate), **counted)
    if met and gate.is_open:
        gates.close_gate(change, gate, Gate.State.APPROVED, **counted)
    elif not met and not gate.is_open:
        note = (
            english("More approval is needed than when it was approved.")
            if changed
            else english("An approver no longer qualifies.")
        )
        change.update(gate, state=Gate.State.OPEN, note=note, closed_at=None)
        gates.reschedule(change, gate)
        gates.record_gate(change, "gate.reopened", gate, note=note)
