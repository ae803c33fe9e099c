"""Why a step is not running, as sentences for people and agents."""

from collections.abc import Iterable, Sequence

from django.utils import timezone

from accounts.models import User
from plans.core.base import formatting
from plans.core.base.references import as_text
from plans.core.policy.document import Policy
from plans.errors import Conflict
from plans.models import Decision, Feedback, Gate, Halt, Plan, Step, Trigger
from plans.queries.approvers import approvers

LONGEST_EVIDENCE = 2000

HELD_BY_TRIGGER = "An open trigger puts it in question."
HELD_BY_REVIEW = "A version in review would change it."
PAUSED_ABOVE = "A plan above this one is paused, or holds the step that delegated it."
RETRYING = "Its last attempt did not work, and it will be tried again."
LOOKING_UP = "Plangate is looking up the context for its call."

_AT_GATE: dict[str, str] = {
    Gate.Kind.CHECKPOINT: "A person must judge its result.",
    Gate.Kind.QUESTION: "It waits for a person's answer to a question.",
    Gate.Kind.UNAPPROVED: "It was made without approval, and a person must look into that.",
    Gate.Kind.IN_DOUBT: "Nobody knows whether its call happened. A person must find out.",
}


def why_stopped(plan: Plan, delegate: User | None = None) -> str | None:
    """Why none of the plan's calls starts, where the cause lies with its agent, one above it, or this delegate."""
    above = User.objects.filter(name__in=plan.chain).order_by("pk") if plan.chain else ()
    delegates = [delegate] if delegate else []
    for agent in (plan.owner, *above, *delegates):
        if not agent.may_run_plans:
            return (
                f"{agent.name} {'is now a viewer' if agent.is_active else 'has been deactivated'}, so no call starts."
            )
    halts = Halt.objects.stopping([*plan.agents, *(each.name for each in delegates)])
    if (halt := halts.select_related("agent", "by").order_by("pk").first()) is None:
        return None
    who, what = halt.by.name if halt.by else "The operator", halt.agent.name if halt.agent else "every agent"
    return f"{who} has halted {what}, so no call starts.{f' Reason: {halt.reason}' if halt.reason else ''}"


def why_cancelled(plan: Plan) -> str:
    """Who cancelled it and why, if a person gave a reason."""
    said = plan.feedback.filter(kind=Feedback.Kind.CANCEL).first() if plan.has_feedback else None
    return said.text if said else ""


def plan_ended_error(plan: Plan, advice: str = "") -> Conflict:
    why = why_cancelled(plan)
    message = " ".join(filter(None, [f"The plan has ended: it is {plan.state}.", why or advice]))
    return Conflict("plan_ended", message, **({"reason": why} if why else {}))


def held_by_triggers(triggers: Sequence[Trigger], plan: Plan) -> str:
    """With the words of the people who raised them, which are what a run's agent needs to hear."""
    held = [each for each in triggers if each.raised_by and each.is_a_hold_on(plan) and each.evidence]
    said = (f"{each.raised_by} says: {as_text(each.evidence)[:LONGEST_EVIDENCE]}" for each in held[-3:])
    return " ".join([HELD_BY_TRIGGER, *said])


def at_gate(gate: Gate, policy: Policy, decisions: Iterable[Decision] | None = None) -> str:
    if gate.kind != Gate.Kind.STEP:
        return _AT_GATE[gate.kind]
    age = gate.age(timezone.now())
    signed = approvers(gate, gate.decisions.all() if decisions is None else decisions, policy).values()
    needs = [
        f"{short} {'more ' if short < r.quorum else ''}approval{'s' if short > 1 else ''} "
        f"from {formatting.series(r.groups(age), joiner='or') or 'a reviewer'}{r.how}"
        for r in gate.requirements
        if (short := r.quorum - r.count(signed, age)) > 0
    ]
    outside = "".join(f" Allowance {one['allowance']} does not cover it. {one['why']}" for one in gate.not_covered[-1:])
    return f"It needs {formatting.series(list(dict.fromkeys(needs))) or 'approval'}.{outside}"


def not_claimed(plan: Plan, step: Step, max_parallel: int, busy: list[str]) -> str:
    """Of a ready step. `busy` are those of its resources that have no free slot."""
    is_planned = step.undoes_id is None
    if is_planned and plan.paused_by_id:
        return "The plan is paused."
    if is_planned and plan.paused_above:
        return PAUSED_ABOVE
    if busy:
        return f"Another step holds {formatting.series(busy)}."
    if is_planned and plan.running >= max_parallel:
        return f"The plan may run only {plan.running} at a time."
    if is_planned and plan.budget is not None and plan.spent + plan.reserved + step.cost > plan.budget:
        return "Running steps have reserved the budget that it needs."
    if step.by_worker:
        return "It waits for a worker."
    return f"It waits for {step.delegate or plan.owner.name} to {'ask again' if step.is_call else 'claim it'}."


def what_happened(gate: Gate) -> str:
    """How a gate came to be closed, for whoever came too late."""
    last = gate.decisions.select_related("person").last()
    if gate.state in (Gate.State.APPROVED, Gate.State.REJECTED) and last:
        if gate.kind in (*Gate.ABOUT_THE_PAST, Gate.Kind.QUESTION):
            return f"{last.person.name} has already responded to this."
        return f"This was already {gate.state} by {last.person.name}."
    return (
        "This gate has expired."
        if gate.state == Gate.State.EXPIRED
        else f"This gate is {gate.state}. {gate.note}".strip()
    )
