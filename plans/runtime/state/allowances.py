"""The life of an allowance: it is asked for, granted, and ends. `match_allowance` applies it to calls."""

from datetime import timedelta
from typing import Any

from django.db.models import Q

from accounts.models import User
from ledger.canonical import digest
from ledger.english import english
from plans.core.evaluation import allowance_terms
from plans.core.evaluation.allowance_terms import LONGEST_WHY, Terms
from plans.core.evaluation.masks import Place
from plans.core.evaluation.quorum import DEFAULT_AUTH_METHODS, Requirement
from plans.errors import Conflict, Unusable
from plans.models import Allowance, Gate, Plan, Step
from plans.models.in_force import numbered
from plans.runtime.base.change import Change
from plans.runtime.state import limits
from plans.runtime.state.gates import close_gate, open_gate
from plans.storage.graphs import graph_of

Ending = Allowance.Ending

MOST_IN_A_PLAN = 100  # each call is held against them all

_GATE_STATES = {Ending.REJECTED: Gate.State.REJECTED, Ending.EXPIRED: Gate.State.EXPIRED}


def ask_for(change: Change, terms: Terms, origin: Plan | None = None, *, in_chat: bool = False) -> Gate:
    """Open a gate on these terms, unless one is open already. The change of a standing one is its holder's."""
    plan = change.plan
    if plan.has_ended:
        raise Conflict("plan_ended", english("The plan has ended: it is {state!s}.").format(state=plan.state))
    if cause := allowance_terms.not_permitted(change.policy, terms):
        raise Unusable("allowance_not_permitted", cause)
    assert terms.standing == plan.is_holder
    version_id = plan.active_id or plan.versions.values_list("pk", flat=True).latest("number")
    preview = {"plan_id": plan.plan_id, "goal": graph_of(version_id).document.goal, **terms.in_full()}
    preview |= {"agent": plan.owner.name} if terms.standing else {}
    for other in live(change):
        if other.gate.is_open and other.gate.digest == digest(preview):
            return other.gate
    if plan.live_allowances >= MOST_IN_A_PLAN:
        raise Conflict(
            "too_many_allowances",
            english("A plan can hold {most} allowances and requests at a time.").format(most=MOST_IN_A_PLAN),
        )
    if change.actor and change.actor.is_agent and (cause := limits.too_many_gates(change)):
        raise Conflict("too_many_open_gates", cause)
    risk = change.policy.tool(terms.tool).risk
    # An approval in chat then counts only for the calls whose own rules take one.
    needed = [Requirement(via=(*DEFAULT_AUTH_METHODS, "chat") if in_chat else None)]
    gate = open_gate(
        change, Gate.Kind.ALLOWANCE, preview, terms.summary, None, needed, version_id=version_id, risk=risk
    )
    change.add(
        Allowance(
            plan_id=plan.pk, gate=gate, tool=terms.tool, origin_id=origin.pk if origin and plan.is_holder else None
        )
    )
    plan.live_allowances += 1
    return gate


def masked(change: Change, terms: Terms) -> Terms:
    """With masks in place of the secrets that its bounds name."""
    exempt, given = change.policy.tool(terms.tool).not_secret, terms.in_full()

    def of_bound(name: str, bound: dict[str, Any]) -> dict[str, Any]:
        places = {"equals": Place(name, exempt=exempt), "one_of": Place(name, exempt=exempt), "commands": Place()}
        return {
            kind: change.vault.masked(part, places[kind]) if kind in places else part for kind, part in bound.items()
        }

    args = {name: of_bound(name, bound) for name, bound in given["args"].items()}
    why = change.vault.masked_text(terms.why)[:LONGEST_WHY]
    return terms if (args, why) == (given["args"], terms.why) else Terms.parse(given | {"args": args, "why": why})


def to_join(change: Change, terms: Terms, person: User) -> Gate | None:
    """The gate of an allowance in force on these terms that only others have approved. Two would make no quorum."""
    for other in live(change):
        is_same = other.state == "granted" and digest(other.terms.in_full()) == digest(terms.in_full())
        if is_same and not other.has_expired(change.now) and not other.gate.decisions.filter(person=person).exists():
            return other.gate
    return None


def grant(change: Change, allowance: Allowance) -> None:
    """Act on an approval. The first starts its time, and a later one may lend it more authority."""
    if allowance.granted_at is None:
        change.update(allowance, granted_at=change.now)
        change.update(allowance.gate, expires_at=change.now + timedelta(seconds=allowance.terms.expires))
        close_gate(change, allowance.gate, Gate.State.APPROVED)
        for other in live(change) if change.plan.is_holder else ():
            if other is not allowance and other.granted_at:
                end(
                    change,
                    other,
                    Ending.RENEWED,
                    english("Allowance {gate_id} took its place.").format(gate_id=allowance.gate_id),
                )
    reevaluate_calls(change, allowance)


def end(change: Change, allowance: Allowance, ending: Ending, note: str = "", *, asked: bool = False) -> None:
    change.update(allowance, ending=ending)
    change.plan.live_allowances -= 1
    if ending == Ending.PLAN_ENDED and allowance.granted_at:  # its approval is history, and was not taken back
        change.update(allowance.gate, due_at=None)
        return
    close_gate(
        change, allowance.gate, _GATE_STATES.get(ending, Gate.State.VOID), note, asked=asked, ending=ending.value
    )
    if allowance.granted_at:
        reevaluate_calls(change, allowance)


def end_all(change: Change, ending: Ending, note: str) -> None:
    for allowance in live(change):
        end(change, allowance, ending, note)


def follow_goal(change: Change) -> None:
    """End those that were asked for under another goal than the plan has now."""
    for allowance in live(change):
        if allowance.gate.preview["goal"] != change.plan.goal:
            end(change, allowance, Ending.GOAL_CHANGED, english("The plan's goal changed."))


def follow_policy(change: Change) -> None:
    for allowance in live(change):
        if cause := withdrawal(change, allowance, change.plan.policy_version):
            end(change, allowance, Ending.WITHDRAWN, cause)


def withdrawal(change: Change, allowance: Allowance, since: int) -> str | None:
    """Why a policy after the one of this number withdrew it, if any did. Its plan may have missed several."""
    for number in range(since + 1, change.in_force.number + 1):
        if cause := allowance_terms.withdrawn_by(numbered(number - 1).policy, numbered(number).policy, allowance.terms):
            return cause
    return None


def live(change: Change) -> list[Allowance]:
    """The plan's requests, and the allowances that stand."""
    return read(change, Q(plan=change.plan.pk, ending="")) if change.plan.live_allowances else []


def at(change: Change, gate: Gate) -> Allowance:
    return read(change, Q(gate=gate.pk))[0]


def read(change: Change, which: Q) -> list[Allowance]:
    """Oldest first, each with the change's own object for its gate."""
    found = change.select(Allowance, which, ["id"])
    if len(found) > 1:  # their gates in one statement
        change.select(Gate, Q(id__in=[allowance.gate_id for allowance in found]))
    for allowance in found:
        allowance.gate = change.get(Gate, allowance.gate_id)
    return found


def reevaluate_calls(change: Change, allowance: Allowance) -> None:
    """Have `advance` evaluate the calls that the allowance covers, or might."""
    change.defer(Q(state__in=Step.UNCLAIMED, tool=allowance.tool))
    change.concerns_children |= allowance.terms.delegable or allowance.terms.standing
