"""The forecast for a stored version: from where its steps stand, and all that has happened in its tree."""

from collections.abc import Hashable
from typing import Any
from uuid import UUID

from ledger.english import english
from plans.core.analysis import forecast
from plans.core.analysis.forecast import NO, Forecast, Forecaster
from plans.core.analysis.planned_calls import Upcoming, arguments
from plans.core.base.caches import purgeable_cache
from plans.core.base.references import BadReference
from plans.core.cel.expressions import LOOKED_UP
from plans.core.evaluation import binding, bounds
from plans.core.evaluation.allowance_terms import Terms
from plans.core.evaluation.evaluator import (
    NeedsApproval,
    Refused,
    evaluate_call,
    why_no_allowance,
)
from plans.core.evaluation.request import CallKinds, EvaluationRequest
from plans.core.plan import joins
from plans.core.plan.document import UNDO, StepSpec
from plans.models import Attempt, Step, Version
from plans.models.in_force import numbered
from plans.queries.allowances import usable_terms
from plans.queries.evaluation_input import kinds_of
from plans.queries.status import PlanStatus
from plans.storage.graphs import graph_of

_LIVE = (Version.State.ACTIVE, Version.State.IN_REVIEW)


def plan_forecast(status: PlanStatus) -> dict[str, Forecast]:
    """Of every step of the version. One that has ended, or has passed its gate, will not stop."""
    if status.version.state not in _LIVE:
        return dict.fromkeys(status.graph.nodes, NO)
    found, upcoming = {}, _upcoming(status)
    allowed = usable_terms(status.plan, status.policy, status.reader.now)
    predicted = _predict(status, upcoming)
    for id, step in status.steps.items():
        if step.row and (gate := status.gates.get(step.row.pk)):
            found[id] = Forecast("will", gate.requirements)
        elif id in predicted and step.row and step.row.allowance_id and not _shares_a_tool(status, id, upcoming):
            found[id] = forecast.after_the_call(step.spec)
        elif id in predicted:
            found[id] = predicted[id]
            is_covered = step.row and step.row.allowance_id and found[id].stops == "will" and not found[id].refusal
            if is_covered or _may_be_covered(status, id, found[id], allowed):
                later = forecast.after_the_call(step.spec)
                unsure = Forecast("may", found[id].requirements, [english("whether an allowance covers it")])
                found[id] = later if later.stops == "will" else unsure
        else:
            found[id] = NO if step.state in joins.ENDED or status.plan.has_ended else forecast.after_the_call(step.spec)
    for id in _may_have_run(status) & predicted.keys():
        if found[id].stops == "no":
            found[id] = Forecast("may", unknown=[english("whether the step that it replaces had its effect")])
    return found


def _may_have_run(status: PlanStatus) -> set[str]:
    """The steps that take the place of one whose attempt may yet turn out to have happened."""
    if not status.plan.writes:
        return set()
    unknown = status.plan.attempts.filter(has_effects=True, outcome=Attempt.Outcome.UNKNOWN)
    rows = {step.row.pk for step in status.steps.values() if step.row}
    return {id for id, row in unknown.values_list("step__step_id", "step__pk") if row not in rows}


def undo_forecast(status: PlanStatus) -> dict[str, Forecast]:
    """Of the undo steps that wait for a person, and those that publishing the version would offer."""
    plan = status.plan
    if not plan.writes or status.version.state not in _LIVE:
        return {}
    waiting = plan.gates.open().filter(step__undoes__isnull=False).select_related("step").order_by("pk")
    found = {gate.step.step_id: Forecast("will", gate.requirements) for gate in waiting if gate.step}
    if status.is_active:
        return found
    for step_id, undo in plan.effects.filter(undo__isnull=False, undo_step=None).values_list("step_id", "undo"):
        if undo and step_id not in status.graph.nodes and "error" not in undo:
            found[step_id + UNDO] = _of_undo(status, step_id + UNDO, undo["tool"], undo["args"])
    return found


def _may_be_covered(status: PlanStatus, id: str, stop: Forecast, allowed: list[Terms]) -> bool:
    spec = status.graph.specs[id]
    allowed = [terms for terms in allowed if terms.tool == spec.tool]
    if not allowed or stop.stops != "will" or stop.refusal:
        return False
    if status.plan.writes and status.reader.had_effect(id):
        return False
    try:
        args, awaited = arguments(status.policy, status.graph, id)
    except BadReference:
        return False
    args = status.reader.vault.unmasked(args)
    is_inside = any(
        bounds.passed(terms.args | dict.fromkeys(awaited.keys() & terms.args.keys(), bounds.ANY), args) is None
        for terms in allowed
    )
    return is_inside and not why_no_allowance(status.policy, spec, stop.requirements, [])


def _upcoming(status: PlanStatus) -> dict[str, Upcoming]:
    if status.plan.has_ended:
        return {}
    steps = [step for step in status.steps.values() if step.state in ("pending", *Step.UNCLAIMED)]
    found = {step.id: Upcoming(step.row.field, kinds=kinds_of(step.row)) if step.row else Upcoming() for step in steps}
    unclaimed = status.plan.steps.current().filter(state__in=Step.UNCLAIMED).select_related("gate")
    rows = {step.row.pk for step in steps if step.row and step.state != "pending"}
    for row in (row for row in unclaimed.defer("gate__preview") if row.pk in rows) if rows else ():
        approval = NeedsApproval(row.gate.requirements, row.gate.flags) if row.gate else None
        found[row.step_id] = Upcoming(row.field, row.preview, row.digest, kinds_of(row), approval)
    return found


def _predict(status: PlanStatus, upcoming: dict[str, Upcoming]) -> dict[str, Forecast]:
    if not upcoming:
        return {}
    reader = status.reader
    constraints = tuple(
        (plan.active_id, plan.constraint_version) for plan in (status.plan, *(link.plan for link in reader.above.links))
    )
    forecaster = (
        Forecaster(status.policy, status.graph)
        if status.is_draft
        else _forecaster(status.version.pk, status.policy_number, constraints)
    )
    return forecaster.forecast(
        reader.context(status.graph),
        upcoming,
        lambda preview: reader.history(preview, status.rows.get(preview["step_id"])),
    )


def _shares_a_tool(status: PlanStatus, id: str, upcoming: dict[str, Upcoming]) -> bool:
    """Whether another step could use up its allowance first."""
    specs = status.graph.specs
    return any(other != id and specs[other].tool == specs[id].tool for other in upcoming)


def _of_undo(status: PlanStatus, id: str, tool: str, args: dict[str, Any]) -> Forecast:
    spec = StepSpec.model_construct(id=id, tool=tool, args=args)
    preview, reader = binding.preview_of(status.plan.plan_id, id, spec, tool, args, {}), status.reader
    request = EvaluationRequest(
        reader.context(status.graph),
        spec,
        preview,
        CallKinds(is_undo=True),
        is_known=lambda reads: reads.variables.isdisjoint({*LOOKED_UP, "on_behalf_of"}),
    )
    verdict = evaluate_call(status.policy, request, reader.history(preview))
    if isinstance(verdict, Refused):
        return Forecast("will", refusal=verdict.message)
    assert isinstance(verdict, NeedsApproval)  # no undo is free
    return Forecast("will", verdict.requirements)


@purgeable_cache(16)
def _forecaster(version_id: UUID, policy_number: int, constraints: Hashable) -> Forecaster:
    """`constraints` is only part of the key."""
    return Forecaster(numbered(policy_number).policy, graph_of(version_id))
