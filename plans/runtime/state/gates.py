"""Opening and closing gates, and counting who has approved."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, cast
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.models import Passkey, User
from ledger.append import rfc3339
from ledger.canonical import digest
from ledger.types import EventType
from plans.core.evaluation import quorum
from plans.core.evaluation.quorum import Approver, Requirement
from plans.core.policy.document import Policy
from plans.models import Decision, Gate, Plan, Step
from plans.runtime.base.change import Change

ONE_REVIEWER = (Requirement(),)


def open_gate(
    change: Change,
    kind: Gate.Kind,
    preview: dict[str, Any],
    summary: str,
    step: Step | None = None,
    requirements: Sequence[Requirement] = ONE_REVIEWER,
    version_id: UUID | None = None,
    **fields: Any,
) -> Gate:
    plan = change.plan
    version_id = version_id or (plan.proposal_id if kind == Gate.Kind.REVIEW else plan.active_id)
    number, writer = change.number_and_writer(version_id)
    if step:
        fields.setdefault("risk", change.policy.tool(step.preview["tool"] if step.preview else None).risk)
        fields["critical"] = not step.is_call and step.step_id in change.graph.critical_path.steps
    gate = Gate(
        plan=plan,
        version=number,
        step=step,
        kind=kind,
        preview=preview,
        digest=digest(preview),
        summary=summary,
        requires=[requirement.as_json() for requirement in requirements],
        authors=_authors(change, writer, step),
        opened_at=change.now,
        **fields,
    )
    if kind != Gate.Kind.IN_DOUBT:  # time does not settle whether money moved
        gate.expires_at = change.now + timedelta(seconds=quorum.expiry(requirements))
    gate.due_at, gate.invited = next_due(gate, change.now), quorum.named_by_rules(requirements, 0)
    change.add(gate)
    record_gate(change, "gate.opened", gate, preview=preview, summary=summary, shown=gate.shown, **terms(gate))
    return gate


def stand_in(change: Change, step: Step, requires: list[dict[str, Any]]) -> Gate:
    """The gate that would open on the step's call now, to count people against. It is never stored."""
    authors = _authors(change, change.number_and_writer(change.plan.active_id)[1], step)
    gate = Gate(plan=change.plan, step=step, kind=Gate.Kind.STEP, requires=requires, authors=authors)
    gate.opened_at, gate.invited = change.now, quorum.named_by_rules(gate.requirements, 0)
    return gate


def _authors(change: Change, writer: int, step: Step | None) -> list[int]:
    return sorted({change.plan.owner_id, writer, *([step.writer_id] if step else []), *change.above.authors})


def close_gate(
    change: Change, gate: Gate, state: Gate.State, note: str = "", *, asked: bool = False, **data: Any
) -> None:
    # An approval can still expire, until its call is made.
    lasts = state == Gate.State.APPROVED and gate.kind in (Gate.Kind.STEP, Gate.Kind.ALLOWANCE)
    change.update(gate, state=state, note=note, closed_at=change.now, due_at=gate.expires_at if lasts else None)
    record_gate(change, cast(EventType, f"gate.{state}"), gate, asked=asked, note=note, **data)


def void_gates(change: Change, gates: QuerySet[Gate], note: str) -> None:
    for gate in change.rows(gates.order_by("pk")):
        close_gate(change, gate, Gate.State.VOID, note)


def gate_on_call(change: Change, step: Step) -> Gate | None:
    """The gate that is open on the step's call, or that approved it."""
    gate = change.get(Gate, step.gate_id) if step.gate_id else None
    return gate if gate and gate.state in (Gate.State.OPEN, Gate.State.APPROVED) else None


def record_gate(change: Change, type: EventType, gate: Gate, *, asked: bool = False, **data: Any) -> None:
    step = change.get(Step, gate.step_id) if gate.step_id else None
    version = gate.version if gate.kind == Gate.Kind.REVIEW else None
    change.record(type, step, asked=asked, version=version, gate=gate.pk, kind=gate.kind, digest=gate.digest, **data)


def terms(gate: Gate) -> dict[str, Any]:
    told = {"flags": gate.flags, "requires": gate.requires, "expires_at": gate.expires_at and rfc3339(gate.expires_at)}
    return told | ({"outside": gate.outside} if gate.outside else {})


def reschedule(change: Change, gate: Gate) -> None:
    """After its requirements have changed, or it has grown old enough to escalate."""
    change.update(gate, due_at=next_due(gate, change.now))
    if gate.is_open:
        change.update(gate, invited=quorum.named_by_rules(gate.requirements, gate.age(change.now)))


def next_due(gate: Gate, now: datetime) -> datetime | None:
    escalations = (gate.opened_at + timedelta(seconds=r.escalate_after) for r in gate.requirements if r.escalate_after)
    return min([*(time for time in escalations if time > now), *filter(None, [gate.expires_at])], default=None)


def qualifies(person: User, gate: Gate, policy: Policy) -> bool:
    """Whether this person's word counts at the gate, groups aside."""
    return person.is_reviewer and (policy.self_approval == "allow" or person.pk not in gate.authors)


def groups_in(plan: Plan, person: User, policy: Policy) -> Collection[str]:
    """The person, as the requirements of this plan's gates count them."""
    return person.groups if plan.has_on_team(person, policy) else quorum.Guest(person.groups)


def prospect(plan: Plan, person: User, policy: Policy, requirements: Collection[Requirement]) -> Approver:
    """The person, were they to approve in the best way that they have."""
    lacks_key = quorum.ways(requirements) == {"passkey"} and not person.has_confirmed_passkey
    return Approver(groups_in(plan, person, policy), "page" if lacks_key else None)


def approvers(
    gate: Gate, decisions: Iterable[Decision], policy: Policy, plan: Plan | None = None
) -> dict[User, Approver]:
    """Those who approved, still qualify, and did so in a way that counts at the gate."""
    ways = frozenset[str]().union(*(requirement.ways for requirement in gate.requirements))
    return {
        made.person: Approver(groups_in(plan or gate.plan, made.person, policy), made.way)
        for made in decisions
        if made.decision == Decision.Choice.APPROVE
        and qualifies(made.person, gate, policy)
        and quorum.is_among(made.way, ways)
    }


def quorate(change: Change, gate: Gate, decided_at: Gate) -> list[User]:
    """Those who approved at `decided_at` and count at `gate`, if together they meet it."""
    decisions = change.select(Decision, Q(gate=decided_at.pk), ["id"])
    for decision in decisions:
        decision.person = change.get(User, decision.person_id)
        if decision.passkey_id:
            decision.passkey = change.get(Passkey, decision.passkey_id)
    people = approvers(gate, decisions, change.policy, change.plan)
    return list(people) if quorum.is_met(gate.requirements, people.values(), gate.age(change.now)) else []


def memberships(people: Iterable[User], requires: list[dict[str, Any]]) -> dict[str, list[str]]:
    """For the ledger: each of those who were counted, with those of their groups that the requirements name."""
    named = {each[key] for each in requires for key in ("group", "escalate_to")}
    return {person.name: sorted(named.intersection(person.groups)) for person in people}


def suffices(change: Change, gate: Gate, person: User) -> bool:
    """Whether this person's approval alone would meet the gate, if they gave it in the right way."""
    alone = [Approver(groups_in(change.plan, person, change.policy), None)]
    return quorum.is_met(gate.requirements, alone, gate.age(change.now)) and qualifies(person, gate, change.policy)


def lapsed_approvals(gate: Gate, policy: Policy) -> list[Decision]:
    """The approvals that have lost the role, the group or the way that made them count."""
    if not gate.is_counted:
        return []
    age, decisions = gate.age(timezone.now()), gate.decisions.all()
    people = approvers(gate, decisions, policy)
    return [
        made
        for made in decisions
        if made.person not in people or not any(r.count([people[made.person]], age) for r in gate.requirements)
    ]
