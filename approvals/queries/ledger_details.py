"""What only the ledger knows about a gate or a plan: who closed it, why, and under which policy."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet

from ledger.append import RUNTIME
from ledger.models import Event
from plans.models import Gate, Plan, PolicyVersion


class Cancellation(NamedTuple):
    by: str | None  # None if no person or agent asked for it
    reason: str
    is_from_above: bool = False


class Policies:
    """Finds a policy's number from the hash in an event. A policy that is applied again has the same hash."""

    def __init__(self) -> None:
        self._applied = list(PolicyVersion.objects.order_by("number").values_list("number", "hash", "applied_at"))

    def number(self, hash: str, at: datetime) -> int | None:
        same = [(number, applied_at) for number, each, applied_at in self._applied if each == hash]
        return max((number for number, applied_at in same if applied_at <= at), default=same[0][0] if same else None)

    def in_force_at(self, at: datetime) -> int:
        return max((number for number, _, applied_at in self._applied if applied_at <= at), default=0)


class Details(NamedTuple):
    """Of one decision."""

    policy: int | None
    output: Any


def details_of_decisions(gate: Gate) -> dict[str, Details]:
    """By the name of whoever decided."""
    events = _events([gate.plan], "gate.decided").filter(stored__text__contains=f'"gate":{gate.pk},')
    found = [(actor, at, json.loads(text)) for actor, at, text in events.values_list("actor", "at", "stored__text")]
    policies = Policies()
    return {
        actor: Details(policies.number(data["policy"], at), data.get("output"))
        for actor, at, data in found
        if data["gate"] == gate.pk
    }


def voiders(gates: Collection[Gate]) -> dict[int, str]:
    """Who revoked or edited each of these, by the gate's id. The runtime voided any other."""
    plans = {gate.plan for gate in gates if gate.state == Gate.State.VOID}
    events = _events(plans, "gate.void").exclude(actor=RUNTIME).filter(stored__isnull=False)
    return {json.loads(text)["gate"]: actor for actor, text in events.values_list("actor", "stored__text")}


def cancellation(plan: Plan) -> Cancellation | None:
    event = _events([plan], "plan.cancelled").order_by("seq").last() if plan.state == Plan.State.CANCELLED else None
    if event is None:
        return None
    by = None if event.actor == RUNTIME else event.actor
    if by is None and plan.parent and plan.parent.ended_at and plan.parent.ended_at <= event.at:
        by = above.by if (above := cancellation(plan.parent)) else None
    return Cancellation(by, (event.data or {}).get("reason", ""), is_from_above=event.actor != by and by is not None)


def _events(plans: Collection[Plan], type: str) -> QuerySet[Event]:
    return Event.objects.filter(stream__name__in=[plan.plan_id for plan in plans], type=type)
