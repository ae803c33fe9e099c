"""Stopping unfinished steps, and ending a plan."""

from collections.abc import Sequence
from typing import Any, cast

from django.db.models import Q

from ledger.english import english
from ledger.types import EventType
from plans.models import Attempt, Gate, Plan, Step, Version
from plans.runtime.base.change import Change
from plans.runtime.state import allowances, attempts
from plans.runtime.state.effects import offer_undos
from plans.runtime.state.gates import close_gate, gate_on_call, void_gates


def cancel_steps(change: Change, steps: Sequence[Step], note: str) -> None:
    """Cancel those that are unfinished. What they may have done in the world stays a question for a person."""
    unfinished = [step for step in steps if not step.has_ended]
    if not (pks := [step.pk for step in unfinished]):
        return
    at_stake = Q(step__in=pks, state=Gate.State.OPEN) & ~Q(kind__in=Gate.ABOUT_THE_PAST)
    for gate in change.select(Gate, at_stake, ["id"]):
        close_gate(change, gate, Gate.State.VOID, note)
    for attempt in change.select(Attempt, Q(step__in=pks, state=Attempt.State.RUNNING)):
        attempts.fence(change, attempt, note)
    for step in unfinished:
        if step.state != Step.State.RUNNING:
            withdraw_approval(change, step, note)
        if (doubtful := attempts.attempt_in_doubt(change, step)) and doubtful.due_at is None:
            attempts.ask_if_it_happened(change, doubtful)
        change.record("step.cancelled", step, note=note)
    fields = {"state": Step.State.CANCELLED, "ended_at": change.now, "due_at": None, "looking_up": False}
    change.stored.update_where(Step, Q(id__in=set(pks)), **fields)


def withdraw_approval(change: Change, step: Step, note: str) -> None:
    """Void the gate on the step's call, unless the call was made under it: that approval is history."""
    gate = gate_on_call(change, step)
    if gate and (gate.is_open or not Attempt.objects.filter(step=step, gate=gate).exists()):
        close_gate(change, gate, Gate.State.VOID, note)


def end_plan(change: Change, state: Plan.State, *, asked: bool = False, **why: Any) -> None:
    plan = change.plan
    note = (
        english("The plan was cancelled.")
        if state == Plan.State.CANCELLED
        else (english("The plan failed.") if state == Plan.State.FAILED else english("The plan succeeded."))
    )
    unfinished = Q(plan=plan.pk, until=None) & ~Q(undoes__isnull=False) & ~Q(state__in=Step.ENDED)
    cancel_steps(change, change.select(Step, unfinished, ["id"]), note)
    allowances.end_all(change, allowances.Ending.PLAN_ENDED, note)
    void_gates(change, plan.gates.open().filter(step=None).exclude(kind__in=Gate.ABOUT_THE_PAST), note)
    supersede_proposal(change, note)
    plan.ended_at, plan.due_at, plan.paused_by = change.now, None, None
    plan.paused_above, change.concerns_children = False, True
    set_state(change, state, asked=asked, **why)
    if state != Plan.State.SUCCEEDED:
        offer_undos(change, plan.effects.all())


def set_state(change: Change, state: Plan.State, *, asked: bool = False, **why: Any) -> None:
    if change.plan.state != state:
        change.plan.state = state
        change.record(cast(EventType, f"plan.{state}"), asked=asked, **why)


def supersede_proposal(change: Change, note: str) -> None:
    drop_proposal(change, Version.State.SUPERSEDED, note)


def drop_proposal(change: Change, state: Version.State, note: str) -> None:
    plan = change.plan
    if plan.proposal_id:
        proposal = Version.objects.filter(pk=plan.proposal_id)
        void_gates(change, plan.gates.open().filter(kind=Gate.Kind.REVIEW), note)
        proposal.update(state=state)
        number = proposal.values_list("number", flat=True).get()
        change.record(cast(EventType, f"version.{state}"), version=number, note=note)
        plan.proposal = None
        change.holds_changed = True
