"""Finding the allowance that covers a call, and drawing on it when the call is claimed."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from django.db.models import Q

from accounts.models import User
from ledger.append import rfc3339
from plans.core.evaluation import bounds
from plans.core.evaluation.allowance_terms import Outside, outside_bounds, overdrawn
from plans.core.evaluation.bounds import Bound
from plans.core.evaluation.evaluator import NeedsApproval
from plans.models import Allowance, Attempt, Gate, Plan, Step
from plans.runtime.base.change import Change
from plans.runtime.state import allowances
from plans.runtime.state.count_approvals import approvers_if_met, hypothetical_gate, memberships


class AllowanceMatch(NamedTuple):
    """The allowance that covers a call, or else why each that might does not."""

    allowance: Allowance | None = None
    allowance_requires: list[dict[str, Any]] | None = None  # the requirements that it meets
    outside: Sequence[dict[str, Any]] = ()


def match_allowance(
    change: Change, step: Step, preview: dict[str, Any], call: str, verdict: NeedsApproval
) -> AllowanceMatch:
    if not (found := _candidates(change, step, preview["tool"])):
        return AllowanceMatch()
    barred = verdict.in_person or _barred(change, step, call)
    drawn_on, outside = _drawn_on(change, step, call), []
    requires = [requirement.as_json() for requirement in verdict.requirements]
    for allowance in sorted(found, key=lambda each: each.pk not in drawn_on):
        why = (
            (Outside("ended") if _has_ended(change, allowance) else None)
            or outside_bounds(allowance.terms, preview["args"])
            or barred
            or (None if allowance.pk in drawn_on else overdrawn(allowance.terms, allowance.drawn, preview["args"]))
            or (None if _allowance_approvers(change, step, allowance, requires) else Outside("authority"))
        )
        if why is None:
            return AllowanceMatch(allowance, requires)
        outside.append({"allowance": allowance.gate_id, **why._asdict()})
    return AllowanceMatch(outside=outside)


def draw(change: Change, step: Step) -> tuple[list[str] | None, dict[str, Any]]:
    """Take the step's call from its allowance, if it has one, unless an earlier attempt did.

    Returns the names of those who allowed it, and what its event must say.
    """
    if step.allowance_id is None:
        return None, {}
    (allowance,) = allowances.read(change, Q(id=step.allowance_id))
    if allowance.pk not in _drawn_on(change, step, step.call):
        drawn = allowance.drawn.plus(allowance.terms, step.preview["args"])
        change.update(allowance, calls=drawn.calls, totals={name: str(sum) for name, sum in drawn.totals.items()})
        if allowance.plan_id == change.plan.pk:
            _unmatch_overdrawn(change, allowance, besides=step.pk)
        else:
            _draw_from_above(change, step, allowance)
    people = memberships(
        _allowance_approvers(change, step, allowance, step.allowance_requires), step.allowance_requires
    )
    names = list(people)
    used = {"calls": allowance.calls, "totals": allowance.totals}
    authority = {"allowed_by": names, "approvers": people, "requires": step.allowance_requires}
    return names, {"allowance": allowance.gate_id, **authority, "used": used}


def drawn_below(drawn: dict[str, Any], change: Change) -> None:
    """Put a call of a plan below on the record of the plan that holds the allowance."""
    change.record("allowance.drawn", **drawn)
    _unmatch_overdrawn(change, allowances.at(change, change.get(Gate, drawn["allowance"])))


def _draw_from_above(change: Change, step: Step, allowance: Allowance) -> None:
    """Each of the two streams gets what its own check needs, and no more of the other plan."""
    terms, gate, plan = allowance.terms, allowance.gate, change.plan
    assert gate.expires_at
    if not Attempt.objects.filter(plan=plan, allowance=allowance).exists():
        change.record(
            "allowance.inherited",
            allowance=gate.pk,
            holder=_holders(change)[allowance.plan_id].plan_id,
            terms=terms.in_full() | {"args": gate.preview["args"], "why": ""},
            expires_at=rfc3339(gate.expires_at),
        )
    amounts = {name: step.preview["args"][name] for name in terms.max_total}
    drawn = {"allowance": gate.pk, "child": plan.plan_id, "call": step.digest, "amounts": amounts}
    change.draws_above.append((allowance.plan_id, drawn | {"at": rfc3339(change.now)}))


def _holders(change: Change) -> dict[int, Plan]:
    return {plan.pk: plan for plan in (change.plan, *(link.plan for link in change.above.links))}


def _candidates(change: Change, step: Step, tool: str | None) -> list[Allowance]:
    """The allowances that may cover the step's call, with the one that last did, even if that has ended."""
    holders = [pk for pk, plan in _holders(change).items() if plan.live_allowances]
    if not (holders or step.allowance_id):
        return []
    standing = Q(plan__in=holders, ending="", granted_at__isnull=False)
    found = allowances.read(change, Q(tool=tool or "") & (standing | Q(id=step.allowance_id or 0)))
    return [each for each in found if each.plan_id == change.plan.pk or each.terms.delegable]


def _has_ended(change: Change, allowance: Allowance) -> bool:
    """The sweep may not have come by yet, nor a plan above have been brought under the policy in force."""
    since = _holders(change)[allowance.plan_id].policy_version
    return bool(
        allowance.ending or allowance.has_expired(change.now) or allowances.withdrawal(change, allowance, since)
    )


def _allowance_approvers(
    change: Change, step: Step, allowance: Allowance, requires: list[dict[str, Any]]
) -> list[User]:
    """The allowance's approvers, if they would meet a gate that opened on the step's call now."""
    return approvers_if_met(change, hypothetical_gate(change, step, requires), allowance.gate)


def _drawn_on(change: Change, step: Step, call: str) -> set[int | None]:
    """The allowances under which the step has already tried this call."""
    earlier = Attempt.objects.filter(step=step, call=call, allowance__isnull=False) if step.attempts else []
    return {attempt.allowance_id for attempt in earlier}


def _barred(change: Change, step: Step, call: str) -> Outside | None:
    """What people have said of this same call, which no allowance overrides."""
    twins = Step.objects.filter(plan__in=change.tree, call=call, state__in=[Step.State.FAILED, Step.State.CANCELLED])
    for failure, edits in twins.values_list("failure", "edits"):
        if edits or (failure and failure["code"] == "revoked"):
            return Outside("edited" if edits else "revoked")
    if step.is_asked_afresh:
        return Outside("sent_before")
    if change.plan.writes or change.plan.is_in_tree:
        denied = Attempt.objects.filter(plan__in=change.tree, call=call, doubts__state=Gate.State.REJECTED)
        return Outside("sent_before") if denied.exclude(step=step).exists() else None
    return None


def _unmatch_overdrawn(change: Change, allowance: Allowance, besides: int = 0) -> None:
    """Send the ready calls that no longer fit back to people. A claim would find out, but none may come."""
    terms, drawn = allowance.terms, allowance.drawn
    if drawn.uses_up(terms) or any(drawn.left(terms, name) < _largest(terms.args[name]) for name in terms.max_total):
        ready = Step.objects.filter(allowance=allowance, state=Step.State.READY).exclude(pk=besides)
        left_out = [step for step in ready.only("plan", "preview") if overdrawn(terms, drawn, step.preview["args"])]
        if own := [step.pk for step in left_out if step.plan_id == change.plan.pk]:
            change.defer(Q(id__in=own))
        change.concerns_children |= len(own) < len(left_out)


def _largest(bound: Bound) -> float:
    ends = bound.choices or [bound.min, bound.max]
    return max(abs(end) if bounds.is_number(end) else inf for end in ends)
