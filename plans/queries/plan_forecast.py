"""The forecast for a stored version: what the core foresees, corrected by what has already happened."""

from typing import Any
from uuid import UUID

from django.db.models import Q

from plans.core.analysis import forecast
from plans.core.analysis.forecast import NO, Forecast
from plans.core.base.caches import purgeable_cache
from plans.core.base.references import BadReference
from plans.core.evaluation import binding, bounds
from plans.core.evaluation.allowance_terms import Terms
from plans.core.evaluation.evaluator import (
    FLAGS,
    EvaluationRequest,
    History,
    NeedsApproval,
    Refused,
    required_approvers,
    why_no_allowance,
)
from plans.core.evaluation.quorum import Requirement
from plans.core.plan import joins
from plans.core.plan.document import UNDO, StepSpec
from plans.models import Allowance, Version
from plans.models.in_force import numbered
from plans.queries.status import PlanStatus
from plans.storage.graphs import graph_of

_LIVE = (Version.State.ACTIVE, Version.State.IN_REVIEW)


def plan_forecast(status: PlanStatus) -> dict[str, Forecast]:
    """Of every step of the version. One that has ended, or has passed its gate, will not stop."""
    plan = status.plan
    ran = set(plan.effects.values_list("step_id", flat=True)) if plan.writes else set()
    if status.version.state not in _LIVE:
        return dict.fromkeys(status.graph.nodes, NO)
    found, standing = {}, _standing(status)
    for id, step in status.steps.items():
        checkpoint = step.spec.checkpoint
        if step.row and (gate := status.gates.get(step.row.pk)):
            found[id] = Forecast("will", gate.requirements)
        elif step.state in joins.ENDED or plan.has_ended:
            found[id] = NO
        elif step.state != "pending":
            found[id] = forecast.AT_CHECKPOINT if checkpoint and checkpoint.needs_person else NO
            if found[id] is NO and step.spec.delegate:
                found[id] = forecast.IN_CHILD
        else:
            found[id] = _cached_forecast(status.version.pk, status.policy_number, (*plan.chain, plan.owner.name))[id]
            if id in ran and found[id].stops != "will":
                found[id] = Forecast("will", [Requirement(why=FLAGS["ran_before"])])
            elif id not in ran and _may_be_covered(status, id, found[id], standing):
                found[id] = Forecast("may", found[id].requirements, ["whether an allowance covers it"])
    return found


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


def _standing(status: PlanStatus) -> list[Terms]:
    """Of the allowances that the version's calls could draw on."""
    plan = status.plan
    if not (plan.live_allowances or plan.parent_id) or not status.policy.has_allowances:
        return []
    held = Allowance.objects.filter(Q(plan=plan) | Q(plan__in=plan.above.all()), ending="").select_related("gate")
    granted = (each for each in held if each.state == "granted")
    return [each.terms for each in granted if each.plan_id == plan.pk or each.terms.delegable]


def _may_be_covered(status: PlanStatus, id: str, stop: Forecast, standing: list[Terms]) -> bool:
    spec = status.graph.specs[id]
    standing = [terms for terms in standing if terms.tool == spec.tool]
    if not standing or stop.stops != "will" or stop.refusal or (spec.checkpoint and spec.checkpoint.needs_person):
        return False
    try:
        args, awaited = forecast.arguments(status.policy, status.graph, id)
    except BadReference:
        return False
    is_inside = any(
        bounds.passed(terms.args | dict.fromkeys(awaited & terms.args.keys(), bounds.ANY), args) is None
        for terms in standing
    )
    return is_inside and not why_no_allowance(status.policy, spec, stop.requirements, [])


def _of_undo(status: PlanStatus, id: str, tool: str, args: dict[str, Any]) -> Forecast:
    spec = StepSpec.model_construct(id=id, tool=tool, args=args)
    preview = binding.preview_of(status.plan.plan_id, id, spec, tool, args, {})
    case = EvaluationRequest(status.plan.owner.name, status.graph.document, spec, preview, is_undo=True)
    rules = status.policy.rules_for(tool, [*status.plan.chain, case.agent])
    known = [rule for rule in rules if "context" not in rule.reads.variables]
    verdict = required_approvers(status.policy, case, History(), known)
    if isinstance(verdict, Refused):
        return Forecast("will", refusal=verdict.message)
    assert isinstance(verdict, NeedsApproval)  # no undo is free
    return Forecast("will", verdict.requirements)


@purgeable_cache(16)
def _cached_forecast(version_id: UUID, policy_number: int, chain: tuple[str, ...]) -> dict[str, Forecast]:
    return forecast.forecast(numbered(policy_number).policy, chain, graph_of(version_id))
