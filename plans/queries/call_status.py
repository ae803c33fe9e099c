"""How a call stands, in the words of `POST /calls`."""

from typing import Any, Literal, NamedTuple

from plans.models import Step

State = Literal["run", "waiting", "refused", "running", "in_doubt", "done"]


class CallAnswer(NamedTuple):
    state: State
    details: dict[str, Any]
    plan_pk: int
    plan_id: str
    call_pk: int
    step_id: str
    step: Step | None
    has_feedback: bool

    @property
    def is_worth_waiting_on(self) -> bool:
        return self.state == "waiting" or (self.state == "running" and bool(self.step and self.step.by_worker))

    def still_stands(self) -> bool:
        """Whether asking again is sure to give the same. Unlike asking, this takes no lock."""
        step = self.step
        if step is None or step.state not in (Step.State.WAITING_APPROVAL, Step.State.RUNNING):
            return False
        return Step.objects.filter(pk=step.pk, state=step.state, gate=step.gate_id, held=step.held).exists()
