"""What a step's node says beside its state."""

from collections.abc import Mapping

from django.utils import timezone
from django.utils.translation import gettext

from approvals.pages.plan.plan_tree import PlanTree
from approvals.pages.plan.stops import Stop, Stops
from plans import wording
from plans.models import Attempt, Gate
from plans.queries.status import PlanStatus, StepStatus


def notes(status: PlanStatus, stops: Stops, family: PlanTree) -> dict[str, str]:
    attempts = status.plan.attempts.filter(state=Attempt.State.SUCCEEDED).values_list(
        "step__pk", "started_at", "ended_at"
    )
    took = {row: (ended - started).total_seconds() for row, started, ended in attempts if ended}
    running = (step for step in status.steps.values() if step.state == "running")
    of_children = {step.id: child.note for step in running if (child := family.child_of(step.row))}
    return {id: _note(status, step, took, stops.by_step.get(id)) for id, step in status.steps.items()} | of_children


def _note(status: PlanStatus, step: StepStatus, took: Mapping[int, float], stop: Stop | None) -> str:
    row = step.row
    if step.state == "succeeded":
        return wording.duration(took[row.pk]) if row and row.pk in took else ""
    if step.state == "failed":
        return gettext("plan goes on") if step.spec.on_failure == "continue" else ""
    if step.state in ("skipped", "cancelled", "blocked"):
        return ""
    if row and (gate := status.gates.get(row.pk)):
        return _quorum(status, gate)
    if row and row.held:
        return gettext("on hold")
    if row and row.attempts > (step.state == "running"):
        return gettext("attempt {number}").format(number=row.attempts + (step.state != "running"))
    if stop and step.state == "pending":
        return gettext("refused") if stop.forecast.refusal else stop.word.lower()
    seconds = status.graph.estimate(step.id)
    return gettext("about {duration}").format(duration=wording.duration(seconds)) if seconds >= 1 else ""


def _quorum(status: PlanStatus, gate: Gate) -> str:
    largest = max(gate.requirements, key=lambda requirement: requirement.quorum, default=None)
    if largest is None or largest.quorum == 1:
        return ""
    signed = largest.count(status.signers(gate).values(), gate.age(timezone.now()))
    return gettext("{signed} of {quorum}").format(signed=signed, quorum=largest.quorum)
