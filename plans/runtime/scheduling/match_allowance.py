"""Finding the allowance that covers a call, and drawing on it when the call is claimed."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from django.db.models import Q

from accounts.models import User
from plans.core.base.workspace import Workspace
from plans.core.evaluation import bounds
from plans.core.evaluation.allowance_terms import Outside, is_for_project, outside_bounds, overdrawn
from plans.core.evaluation.bounds import Bound
from plans.core.evaluation.evaluator import NeedsApproval
from plans.core.evaluation.line_cover import LineCover, admits_the_rest, conditions, cover_line
from plans.core.evaluation.request import EvaluationRequest
from plans.models import Allowance, Attempt, Gate, Plan, RefusedCall, Step
from plans.queries.allowances import holders_for, reaches
from plans.queries.evaluation_input import StoredHistory
from plans.runtime.base.change import Change
from plans.runtime.scheduling import shared_allowances
from plans.runtime.state import allowances
from plans.runtime.state.count_approvals import approvers_if_met, hypothetical_gate, memberships
from plans.storage.call_fingerprint import call_fingerprint
from plans.storage.vault import StoredVault

MOST_EXPLAINED = 10  # of the allowances that do not cover a call, since an agent may have hundreds


class AllowanceMatch(NamedTuple):
    """The allowance that covers a call, or else why each that might does not."""

    allowance: Allowance | None = None  # the first, if several share its line
    allowance_requires: list[dict[str, Any]] | None = None  # the requirements that it meets
    outside: Sequence[dict[str, Any]] = ()
    cover: LineCover | None = None  # by the ids of the allowances' gates

    @property
    def fields(self) -> dict[str, Any]:
        """Of the call's step."""
        return {
            "allowance_id": self.allowance and self.allowance.pk,
            "allowance_requires": self.allowance_requires,
            "line_cover": self.cover.allowances if self.allowance and self.cover else None,
        }


def match_allowance(
    change: Change, step: Step, request: EvaluationRequest, history: StoredHistory, verdict: NeedsApproval
) -> AllowanceMatch:
    preview, args = request.preview, request.preview["args"]
    holders = _holders(change, preview["tool"])
    if not (found := _candidates(change, step, preview, holders)):
        return AllowanceMatch()
    barred = verdict.in_person or _barred(change, step, history.call)
    drawn_on, outside = _drawn_on(change, step, history.call), {}
    requires = [requirement.as_json() for requirement in verdict.requirements]

    real = change.vault.unmasked(preview)
    was_refused = any(each.terms.standing for each in found) and _was_refused(change, real)

    def why_spent(allowance: Allowance) -> Outside | None:
        if was_refused and allowance.terms.standing:
            return Outside("refused_before")
        if allowance.gate_id not in drawn_on and (why := overdrawn(allowance.terms, allowance.drawn, args)):
            return why
        return None if _allowance_approvers(change, step, allowance, requires) else Outside("authority")

    found = sorted(found, key=lambda each: each.gate_id not in drawn_on)
    real_terms = {each.gate_id: each.terms.unmasked(_vault_of(change, each)) for each in found}
    for allowance in found:
        # A total is on the record, so it cannot add up masked values.
        bounded = real["args"] | {name: args[name] for name in allowance.terms.max_total if name in args}
        why = (
            (Outside("ended") if _has_ended(change, allowance, holders.get(allowance.plan_id)) else None)
            or outside_bounds(real_terms[allowance.gate_id], bounded, Workspace.of(preview))
            or barred
            or why_spent(allowance)
        )
        if why is None:
            return AllowanceMatch(allowance, requires)
        outside[allowance.gate_id] = why
    cover = None
    if argument := change.policy.tool(preview["tool"]).shell_argument:
        in_part = [each for each in found if outside[each.gate_id] == Outside("bound", argument)]
        sharing = {each.gate_id: each for each in in_part if not why_spent(each)}
        terms = {id: real_terms[id] for id in sharing if admits_the_rest(real_terms[id], argument, real)}
        cover = cover_line(change.policy, request, history, terms)
        if cover and cover.passes and not barred:
            return AllowanceMatch(sharing[cover.keys[0]], requires, cover=cover)
        if cover and (why := Outside("command", cover.stopped[0].text[:200]) if cover.stopped else barred):
            outside |= dict.fromkeys(terms, why)
    # Last come those that the call is inside the bounds of, which say the most.
    told = sorted(outside.items(), key=lambda each: each[1].code not in ("bound", "command"))[-MOST_EXPLAINED:]
    return AllowanceMatch(outside=[{"allowance": id, **why._asdict()} for id, why in sorted(told)], cover=cover)


def draw(change: Change, step: Step) -> tuple[list[str] | None, dict[str, Any]]:
    """Take the step's call from each of its allowances, unless an earlier attempt did.

    Returns the names of those who allowed it, and what its event must say.
    """
    if step.allowance_id is None:
        return None, {}
    (first,) = allowances.read(change, Q(id=step.allowance_id))
    others = [id for id in dict.fromkeys(step.line_cover or ()) if id not in (None, first.gate_id)]
    sharing = [first, *(allowances.at(change, change.get(Gate, id)) for id in others)]
    draws = [_draw_on(change, step, allowance) for allowance in sharing]
    data = draws[0] | {"requires": step.allowance_requires}
    if step.line_cover:
        data["line"] = {
            "argument": change.policy.tool(step.tool).shell_argument,
            "commands": step.line_cover,
            "also": draws[1:],
            "conditions": conditions(change.policy, step.tool, change.plan.agents) if None in step.line_cover else [],
        }
    return list(dict.fromkeys(name for each in draws for name in each["allowed_by"])), data


def _draw_on(change: Change, step: Step, allowance: Allowance) -> dict[str, Any]:
    if allowance.plan_id != change.plan.pk:
        shared_allowances.inherit(change, allowance)
    if allowance.gate_id not in _drawn_on(change, step, step.call):
        drawn = allowance.drawn.plus(allowance.terms, step.preview["args"])
        totals = {name: str(sum) for name, sum in drawn.totals.items()}
        change.update(allowance, calls=drawn.calls, totals=totals, used_at=change.now)
        if allowance.plan_id == change.plan.pk:
            _unmatch_overdrawn(change, allowance, besides=step.pk)
        else:
            shared_allowances.tell_holder(change, step, allowance)
    people = memberships(
        _allowance_approvers(change, step, allowance, step.allowance_requires), step.allowance_requires
    )
    used = {"calls": allowance.calls, "totals": allowance.totals}
    return {"allowance": allowance.gate_id, "allowed_by": list(people), "approvers": people, "used": used}


def drawn_below(drawn: dict[str, Any], change: Change) -> None:
    """Put a call of another plan on the record of the plan that holds the allowance."""
    change.record("allowance.drawn", **drawn)
    _unmatch_overdrawn(change, allowances.at(change, change.get(Gate, drawn["allowance"])))


def _holders(change: Change, tool: str | None) -> dict[int, Plan]:
    """The plans whose allowances might cover a call of the tool, all of them locked."""
    plans = [change.plan, *(link.plan for link in change.above.links)]
    if (most := change.policy.tool(tool).allowances) and most.standing:
        holders = holders_for(change.plan, change.agent_pks, change.policy)
        of_tool = Allowance.objects.filter(plan__in=holders, tool=tool or "").values("plan")
        plans += Plan.objects.filter(pk__in=of_tool).order_by("pk").select_for_update(no_key=True)
    return {plan.pk: plan for plan in plans}


def _vault_of(change: Change, allowance: Allowance) -> StoredVault:
    return change.vault if allowance.plan_id == change.plan.pk else StoredVault("", allowance.plan_id)


def _candidates(change: Change, step: Step, preview: dict[str, Any], holders: dict[int, Plan]) -> list[Allowance]:
    """The allowances that may cover the step's call, with the one that last did, even if that has ended."""
    holding = [pk for pk, plan in holders.items() if plan.live_allowances]
    if not (holding or step.allowance_id):
        return []
    in_force = Q(plan__in=holding, ending="", granted_at__isnull=False)
    found = allowances.read(change, Q(tool=preview["tool"] or "") & (in_force | Q(id=step.allowance_id or 0)))

    def applies(allowance: Allowance) -> bool:
        terms = allowance.terms
        is_for_step = is_for_project(terms, Workspace.of(preview)) and (terms.delegable or "delegate" not in preview)
        return reaches(allowance, change.plan) and (is_for_step or not terms.standing)

    return list(filter(applies, found))


def _has_ended(change: Change, allowance: Allowance, holder: Plan | None) -> bool:
    """The sweep may not have come by yet, nor its plan have been brought under the policy in force."""
    if holder is None or allowance.ending or allowance.has_expired(change.now):
        return True
    return allowances.withdrawal(change, allowance, holder.policy_version) is not None


def _was_refused(change: Change, real_preview: dict[str, Any]) -> bool:
    return RefusedCall.objects.filter(fingerprint=call_fingerprint(real_preview), agent__in=change.agent_pks).exists()


def _allowance_approvers(
    change: Change, step: Step, allowance: Allowance, requires: list[dict[str, Any]]
) -> list[User]:
    """The allowance's approvers, if they would meet a gate that opened on the step's call now."""
    return approvers_if_met(change, hypothetical_gate(change, step, requires), allowance.gate)


def _drawn_on(change: Change, step: Step, call: str) -> set[int | None]:
    """The gates of the allowances under which the step has already tried this call."""
    earlier = Attempt.objects.filter(step=step, call=call, allowance__isnull=False)
    covers = earlier.values_list("allowance__gate", "line_cover") if step.attempts else []
    return {id for first, cover in covers for id in (first, *(cover or ()))}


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
