"""Why a step is not running, as sentences for people and agents."""

from collections.abc import Iterable, Sequence

from django.utils import timezone

from accounts.models import User
from ledger.english import english
from plans.core.base import formatting
from plans.core.base.references import as_text
from plans.core.evaluation.quorum import Requirement
from plans.core.policy.document import Policy
from plans.errors import Conflict
from plans.models import Decision, Feedback, Gate, Halt, Plan, Step, Trigger
from plans.queries.approvers import approvers

LONGEST_EVIDENCE = 2000

HELD_BY_TRIGGER = english("An open trigger puts it in question.")
HELD_BY_REVIEW = english("A version in review would change it.")
PAUSED_ABOVE = english("A plan above this one is paused, or holds the step that delegated it.")
RETRYING = english("Its last attempt did not work, and it will be tried again.")
LOOKING_UP = english("Plangate is looking up the context for its call.")

_AT_GATE: dict[str, str] = {
    Gate.Kind.CHECKPOINT: english("A person must judge its result."),
    Gate.Kind.QUESTION: english("It waits for a person's answer to a question."),
    Gate.Kind.UNAPPROVED: english("It was made without approval, and a person must look into that."),
    Gate.Kind.IN_DOUBT: english("Nobody knows whether its call happened. A person must find out."),
}


# By whether a person set the halt, and whether it is on one agent.
_HALTED = {
    (True, True): english("{by} has halted {agent}, so no call starts."),
    (True, False): english("{by} has halted every agent, so no call starts."),
    (False, True): english("The operator has halted {agent}, so no call starts."),
    (False, False): english("The operator has halted every agent, so no call starts."),
}
# Codes that a sentence can name as its `state` or `role`. They are listed only to be translated.
_STATES = (
    english("approved"),
    english("rejected"),
    english("void"),
    english("open"),
    english("succeeded"),
    english("failed"),
    english("cancelled"),
)
_ROLES = (english("agent"), english("viewer"), english("reviewer"), english("admin"))


def why_stopped(plan: Plan, delegate: User | None = None) -> str | None:
    """Why none of the plan's calls starts, where the cause lies with its agent, one above it, or this delegate."""
    above = User.objects.filter(name__in=plan.chain).order_by("pk") if plan.chain else ()
    delegates = [delegate] if delegate else []
    for agent in (plan.owner, *above, *delegates):
        if not agent.may_run_plans:
            return (
                english("{agent} is now a viewer, so no call starts.")
                if agent.is_active
                else english("{agent} has been deactivated, so no call starts.")
            ).format(agent=agent.name)
    halts = Halt.objects.stopping([*plan.agents, *(each.name for each in delegates)])
    if (halt := halts.select_related("agent", "by").order_by("pk").first()) is None:
        return None
    words = _HALTED[bool(halt.by), bool(halt.agent)]
    stopped = words.format(by=halt.by and halt.by.name, agent=halt.agent and halt.agent.name)
    return stopped + ((" " + english("Reason: {reason}").format(reason=halt.reason)) if halt.reason else "")


class Stoppages:
    """`why_stopped` for the plans of a list. It asks once for each chain of agents, and only if one may be stopped."""

    def __init__(self) -> None:
        self._has_halts = Halt.objects.exists()
        self._found: dict[tuple[str, ...], str | None] = {}

    def of(self, plan: Plan) -> str | None:
        if (agents := tuple(plan.agents)) not in self._found:
            may_be_stopped = self._has_halts or plan.chain or not plan.owner.may_run_plans
            self._found[agents] = why_stopped(plan) if may_be_stopped else None
        return self._found[agents]


def why_cancelled(plan: Plan) -> str:
    """Who cancelled it and why, if a person gave a reason."""
    said = plan.feedback.filter(kind=Feedback.Kind.CANCEL).first() if plan.has_feedback else None
    return said.text if said else ""


def plan_ended_error(plan: Plan, advice: str = "") -> Conflict:
    why = why_cancelled(plan)
    message = " ".join(
        filter(None, [english("The plan has ended: it is {state!s}.").format(state=plan.state), why or advice])
    )
    return Conflict("plan_ended", message, **({"reason": why} if why else {}))


def held_by_triggers(triggers: Sequence[Trigger], plan: Plan) -> str:
    """With the words of the people who raised them, which are what a run's agent needs to hear."""
    held = [each for each in triggers if each.raised_by and each.is_a_hold_on(plan) and each.evidence]
    said = (
        english("{raised_by} says: {evidence}").format(
            raised_by=each.raised_by, evidence=as_text(each.evidence)[:LONGEST_EVIDENCE]
        )
        for each in held[-3:]
    )
    return " ".join([HELD_BY_TRIGGER, *said])


def at_gate(gate: Gate, policy: Policy, decisions: Iterable[Decision] | None = None) -> str:
    if gate.kind != Gate.Kind.STEP:
        return _AT_GATE[gate.kind]
    age = gate.age(timezone.now())
    signed = approvers(gate, gate.decisions.all() if decisions is None else decisions, policy).values()
    needs = [_still_needed(r, short, age) for r in gate.requirements if (short := r.quorum - r.count(signed, age)) > 0]
    said = [
        english("It needs {names!s}.").format(names=formatting.series(list(dict.fromkeys(needs))))
        if needs
        else english("It needs approval.")
    ]
    for one in gate.not_covered[-1:]:
        said += [english("Allowance {number} does not cover it.").format(number=one["allowance"]), one["why"]]
    return " ".join(said)


def _still_needed(required: Requirement, short: int, age: float) -> str:
    if short < required.quorum:
        one, many = english("{count} more approval from {names!s}"), english("{count} more approvals from {names!s}")
    else:
        one, many = english("{count} approval from {names!s}"), english("{count} approvals from {names!s}")
    names = formatting.series(required.groups(age), joiner="or") or english("a reviewer")
    return required.with_method((many if short > 1 else one).format(count=short, names=names))


def not_claimed(plan: Plan, step: Step, max_parallel: int, busy: list[str]) -> str:
    """Of a ready step. `busy` are those of its resources that have no free slot."""
    is_planned = step.undoes_id is None
    if is_planned and plan.paused_by_id:
        return english("The plan is paused.")
    if is_planned and plan.paused_above:
        return PAUSED_ABOVE
    if busy:
        return english("Another step holds {names!s}.").format(names=formatting.series(busy))
    if is_planned and plan.running >= max_parallel:
        return english("The plan may run only {running} at a time.").format(running=plan.running)
    if is_planned and plan.budget is not None and plan.spent + plan.reserved + step.cost > plan.budget:
        return english("Running steps have reserved the budget that it needs.")
    if step.by_worker:
        return english("It waits for a worker.")
    return (
        english("It waits for {delegate} to ask again.")
        if step.is_call
        else english("It waits for {delegate} to claim it.")
    ).format(delegate=step.delegate or plan.owner.name)


def what_happened(gate: Gate) -> str:
    """How a gate came to be closed, for whoever came too late."""
    last = gate.decisions.select_related("person").last()
    if gate.state in (Gate.State.APPROVED, Gate.State.REJECTED) and last:
        if gate.kind in (*Gate.ABOUT_THE_PAST, Gate.Kind.QUESTION):
            return english("{person} has already responded to this.").format(person=last.person.name)
        return english("This was already {state!s} by {person}.").format(state=gate.state, person=last.person.name)
    return (
        english("This gate has expired.")
        if gate.state == Gate.State.EXPIRED
        else (english("This gate is {state!s}.").format(state=gate.state) + " " + gate.note).strip()
    )
