"""Drawing on an allowance that another plan holds. Each of the two streams gets what its own check needs."""

from typing import Any

from ledger.append import rfc3339
from ledger.models import Event
from plans.models import Allowance, Attempt, Gate, Step
from plans.runtime.base.change import Change


def inherit(change: Change, allowance: Allowance) -> None:
    """Put on this plan's record what its own check needs of another plan's allowance, and no more of that plan."""
    terms, gate = allowance.terms, allowance.gate
    assert gate.expires_at
    earlier = Attempt.objects.filter(plan=change.plan, allowance=allowance)
    if terms.standing:  # somebody may have added their approval since
        earlier = earlier.filter(started_at__gt=gate.decisions.latest("decided_at").decided_at)
    if earlier.exists():
        return
    holder = gate.preview["plan_id"]
    data: dict[str, Any] = {"terms": terms.in_full() | {"args": gate.preview["args"], "why": ""}}
    if terms.standing:
        data |= _grant_of(gate)
        if any("passkey" in approval for approval in data["approvals"]):  # which signed all of the terms
            data["terms"]["why"] = terms.why
    change.record("allowance.inherited", allowance=gate.pk, holder=holder, expires_at=rfc3339(gate.expires_at), **data)


def _grant_of(gate: Gate) -> dict[str, Any]:
    """Who approved a standing allowance and how, as its holder's stream has it, but for their comments."""
    events = Event.objects.filter(stream__name=gate.preview["plan_id"], type="gate.decided").select_related("stored")
    kept = ("via", "vouchers", "groups", "self_approval", "passkey")
    approvals = {
        event.actor: {"person": event.actor, "at": rfc3339(event.at)} | {key: data[key] for key in kept if key in data}
        for event in events.order_by("seq")
        if (data := event.data) and data["gate"] == gate.pk
    }
    return {"agent": gate.preview["agent"], "goal": gate.preview["goal"], "approvals": list(approvals.values())}


def tell_holder(change: Change, step: Step, allowance: Allowance) -> None:
    amounts = {name: step.preview["args"][name] for name in allowance.terms.max_total}
    drawn = {"allowance": allowance.gate_id, "child": change.plan.plan_id, "call": step.digest, "amounts": amounts}
    change.draws_elsewhere.append((allowance.plan_id, drawn | {"at": rfc3339(change.now)}))
