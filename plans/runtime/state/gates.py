"""Opening and closing gates, and counting who has approved."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, cast
from uuid import UUID

from django.db.models import QuerySet

from accounts.models import Role, User
from ledger.append import rfc3339
from ledger.canonical import digest
from ledger.types import EventType
from plans.core.evaluation import quorum
from plans.core.evaluation.quorum import Requirement
from plans.models import Gate, RefusedCall, Step
from plans.runtime.base.change import Change
from plans.storage.call_fingerprint import call_fingerprint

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
    if kind != Gate.Kind.STEP:  # whose requirements are the evaluator's
        defaults = change.policy.gate_defaults
        if kind in Gate.ABOUT_THE_PAST:
            defaults = defaults.model_copy(update={"expires": None})
        requirements = quorum.with_defaults(requirements, defaults)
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
        authors=authors_of(change, writer, step),
        opened_at=change.now,
        **fields,
    )
    if kind not in Gate.ABOUT_THE_PAST:  # time does not settle whether money moved
        gate.expires_at = change.now + timedelta(seconds=quorum.expiry(requirements))
    gate.due_at, gate.invited = next_due(gate, change.now), quorum.named_by_rules(requirements, 0)
    change.add(gate)
    record_gate(change, "gate.opened", gate, preview=preview, summary=summary, shown=gate.shown, **terms(gate))
    return gate


def authors_of(change: Change, writer: int, step: Step | None) -> list[int]:
    writers = {writer, step.writer_id} if step else {writer}
    return sorted({change.plan.owner_id, *writers, *change.above.authors, *acted_for(change)})


def acted_for(change: Change) -> set[int]:
    """The users whom `on_behalf_of` names, here or in a plan above."""
    plans = [plan for plan in (*(link.plan for link in change.above.links), change.plan) if plan.on_behalf_of]
    if not plans:
        return set()
    names = {User.normalize_username(plan.on_behalf_of).casefold() for plan in plans}
    people = User.objects.exclude(role=Role.AGENT).values_list("pk", "name")  # SQLite knows only ASCII's letter case
    return {pk for pk, name in people if name.casefold() in names}.union(*(plan.users_at_address for plan in plans))


def close_gate(
    change: Change, gate: Gate, state: Gate.State, note: str = "", *, asked: bool = False, **data: Any
) -> None:
    # An approval can still expire, until its call is made.
    lasts = state == Gate.State.APPROVED and gate.kind in (Gate.Kind.STEP, Gate.Kind.ALLOWANCE)
    change.update(gate, state=state, note=note, closed_at=change.now, due_at=gate.expires_at if lasts else None)
    record_gate(change, cast(EventType, f"gate.{state}"), gate, asked=asked, note=note, **data)
    is_refused = state == Gate.State.REJECTED or gate.edited or gate.revoked
    if is_refused and gate.kind in (Gate.Kind.STEP, Gate.Kind.UNAPPROVED):
        note_refusal(change, gate.preview)


def note_refusal(change: Change, preview: dict[str, Any]) -> None:
    """A person has refused this call, so no standing allowance may cover it."""
    fingerprint = call_fingerprint(change.vault.unmasked(preview))
    for agent_pk in change.agent_pks:
        change.add(RefusedCall(agent_id=agent_pk, fingerprint=fingerprint))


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
    escalations = (at for at, _ in gate.escalations)
    return min([*(time for time in escalations if time > now), *filter(None, [gate.expires_at])], default=None)
