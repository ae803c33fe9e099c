"""Artifacts and effects, and the offer to undo an effect."""

from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from ledger.canonical import Encoded, canonical, digest
from plans.core.base.references import BadReference
from plans.core.evaluation import binding
from plans.core.plan.document import UNDO
from plans.models import Artifact, Attempt, Effect, Plan, Step
from plans.queries import progress
from plans.runtime.base.change import Change


def store_artifact(
    change: Change,
    attempt: Attempt,
    output: Any,
    source: str,
    as_of: datetime | None = None,
    encoded: Encoded | None = None,
) -> Artifact:
    step, encoded = change.get(Step, attempt.step_id), encoded or Encoded(canonical(output))
    artifact = Artifact(
        plan_id=change.plan.pk,
        attempt_id=attempt.pk,
        step_id=step.step_id,
        version=attempt.version,
        name=change.spec(step).output or step.step_id,
        output=None if output is None else encoded,
        hash=digest(encoded),
        inputs=attempt.preview["inputs"],
        source=source,
        # A time in the future would keep a result fresh for ever.
        as_of=min(as_of or change.now, change.now),
        created_at=change.now,
    )
    change.plan.reference_budget += binding.budget_for(encoded)
    change.add(artifact).output = output
    return artifact


def record_effect(change: Change, attempt: Attempt, artifact: Artifact, receipt: Any) -> None:
    """Record what the attempt did, unless a retry under the same key has: that is the same effect."""
    plan, step = change.plan, change.get(Step, attempt.step_id)
    key = {"step_id": step.step_id, "idempotency_key": attempt.idempotency_key}
    if any(
        attempt.idempotent or each.attempt_id == attempt.pk for each in change.select(Effect, Q(plan=plan.pk, **key))
    ):
        return
    undo = _bound_undo(change, step, artifact)
    effect = change.add(
        Effect(plan=plan, attempt=attempt, artifact=artifact, receipt=receipt, undo=undo, created_at=change.now, **key)
    )
    call = {"tool": attempt.preview["tool"], "args": attempt.preview["args"], "digest": attempt.digest}
    change.record("effect.recorded", attempt, effect=effect.pk, receipt=receipt, source=artifact.source, **call)
    if (
        plan.state in (Plan.State.FAILED, Plan.State.CANCELLED)
        or step.step_id not in change.excerpt(step.step_id).nodes
    ):
        offer_undos(change, plan.effects.filter(pk=effect.pk))


def offer_undos(change: Change, effects: QuerySet[Effect]) -> None:
    """Add a gated step for each of these effects that has a `compensate` call and no offer yet."""
    for effect in effects.filter(undo__isnull=False, undo_step=None).select_related("attempt__step").order_by("-pk"):
        if "error" not in effect.undo:
            step = Step.objects.create(
                plan=change.plan,
                step_id=effect.step_id + UNDO,
                since=change.plan.version or 0,
                writer_id=effect.attempt.step.writer_id,
                undoes=effect,
            )
            change.record("step.pending", step, undoes=effect.pk)
            change.consider(change.track(step))


def _bound_undo(change: Change, step: Step, artifact: Artifact) -> dict[str, Any] | None:
    spec = change.spec(step)
    if spec.compensate is None:
        return None
    graph = progress.graph_holding(change.plan, step)
    sources = {use.step for use in graph.nodes[step.step_id].uses if use.step and use.field == "compensate"}
    # The inputs as the attempt saw them: a later version may have run those steps again.
    earlier = change.plan.steps.in_version(artifact.version).filter(step_id__in=sources, artifact__isnull=False)
    outputs = {**dict(earlier.values_list("step_id", "artifact__output")), step.step_id: artifact.output}
    plan, tool = change.plan, change.policy.tool(spec.compensate.tool)
    try:
        args, plan.reference_budget = binding.bound_args(
            graph, spec, "compensate", tool, outputs, plan.reference_budget
        )
    except BadReference as error:
        return {"error": str(error)}
    return {"tool": spec.compensate.tool, "args": args}
