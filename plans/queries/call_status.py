"""How a call stands, in the words of `POST /calls`, and what can be read of that without its plan's lock."""

from typing import Any, Literal, NamedTuple

from accounts.models import User
from ledger.db import statements
from plans.core.policy.document import Policy
from plans.models import Decision, Gate, Plan, Step
from plans.queries import reasons

State = Literal["run", "waiting", "refused", "running", "in_doubt", "done"]


class WaitingCall(NamedTuple):
    """A call whose answer stays the same for as long as its step is in this state."""

    plan_pk: int
    call_pk: int
    step_id: str
    state: str

    def step_pk(self) -> int | None:
        """Of the step that answers for it now, which an edit replaces. None once that is in another state."""
        sql = "SELECT s.id FROM plans_call c JOIN plans_step s ON s.id = c.step_id WHERE c.id = %s AND s.state = %s"
        found = statements.rows(sql, self.call_pk, self.state)
        return int(found[0][0]) if found else None


class CallAnswer(NamedTuple):
    state: State
    details: dict[str, Any]
    plan_pk: int
    plan_id: str
    call_pk: int
    step_id: str
    step: Step | None
    has_feedback: bool
    is_undecided: bool = False  # its gate is known to have no decision

    @property
    def is_worth_waiting_on(self) -> bool:
        return self.state == "waiting" or (self.state == "running" and bool(self.step and self.step.by_worker))

    @property
    def waiting_call(self) -> WaitingCall | None:
        """None if the answer also depends on something else, such as a halt or a free slot."""
        if self.step and self.step.state in (Step.State.WAITING_APPROVAL, Step.State.RUNNING):
            return WaitingCall(self.plan_pk, self.call_pk, self.step_id, self.step.state)
        return None


def answer_at_gate(call: WaitingCall, asker: User, policy: Policy) -> CallAnswer | None:
    """What asking again would give, if the call still waits at its gate and for nothing else."""
    step_pk = call.step_pk() if call.state == Step.State.WAITING_APPROVAL else None
    step = statements.fetch(Step, id=step_pk, held=False) if step_pk else None
    gate = statements.fetch(Gate, id=step.gate_id, state=Gate.State.OPEN) if step else None
    if not (step and gate and (plan := statements.fetch(Plan, id=call.plan_pk))):
        return None
    plan.owner, gate.plan, gate.step = asker, plan, step
    is_undecided = statements.fetch(Decision, gate=gate.pk) is None
    details = {"why": reasons.at_gate(gate, policy, [] if is_undecided else None), "gate": gate}
    about = plan.pk, plan.plan_id, call.call_pk, step.step_id, step
    return CallAnswer("waiting", details, *about, plan.has_feedback, is_undecided)
