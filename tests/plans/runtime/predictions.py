"""What the forecast or the trial says before a move is what the move brings about."""

from contextlib import contextmanager

from plans.core.analysis.policy_tests import load_tested
from plans.models import Attempt, Gate, Plan
from plans.queries.plan_forecast import plan_forecast
from plans.queries.status import PlanStatus
from plans.runtime.transaction import catch_up
from plans.trial.report import Trial


@contextmanager
def as_predicted(plan):
    plan = Plan.objects.get(pk=plan.pk)
    live = plan.versions.filter(state__in=["active", "in_review"]).values_list("number", flat=True)
    forecasts = {number: plan_forecast(PlanStatus(plan, number)) for number in live}
    gates = Gate.objects.filter(plan=plan, kind="step", step__undoes=None).select_related("step")
    attempts = Attempt.objects.filter(plan=plan, step__undoes=None, gate=None).select_related("step")
    old_gates, old_attempts = list(gates.values_list("pk", flat=True)), list(attempts.values_list("pk", flat=True))
    retried = set(plan.steps.filter(state__in=["waiting", "running", "in_doubt"]).values_list("step_id", flat=True))
    yield
    for gate in gates.exclude(pk__in=old_gates).exclude(step__step_id__in=retried):
        forecast = forecasts[gate.version][gate.step.step_id]
        assert forecast.stops != "no", f"{gate.step} stopped against the forecast: {gate.requires}"
    for attempt in attempts.exclude(pk__in=old_attempts):
        forecast = forecasts[attempt.version][attempt.step.step_id]
        is_checkpoint = any("judge its result" in each.why for each in forecast.requirements)
        assert forecast.stops != "will" or is_checkpoint, f"{attempt.step} ran against the forecast: {forecast}"


@contextmanager
def as_tried(plan, text):
    """A call that was free to start, and that the new policy stops, is among the changes that its trial lists."""
    catch_up(plan.pk)
    ready = list(plan.steps.filter(state="ready").values_list("pk", flat=True))
    trial = Trial(load_tested(text.encode()))
    list(trial.run() if ready else ())
    yield
    catch_up(plan.pk)
    told = {entry.place.step_id for group in trial.groups for entry in group.entries}
    for step in plan.steps.filter(pk__in=ready, state__in=["waiting_approval", "failed"]):
        assert step.step_id in told, f"{step} was stopped against the trial"
