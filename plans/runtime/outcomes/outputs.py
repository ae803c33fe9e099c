"""An output's way past its schema, the constraints and its checkpoint, before any other step sees it."""

from typing import Any

from ledger.english import english
from plans.core.base import json_schema, sandbox
from plans.core.evaluation import evaluator
from plans.core.evaluation.secret_refs import Vault
from plans.core.plan import rules
from plans.core.plan.document import StepSpec
from plans.core.plan.rules import Issue
from plans.models import Artifact, Checkpoint, Gate, Step, Trigger
from plans.runtime.base.change import Change
from plans.runtime.scheduling.call_history import evaluation_input
from plans.runtime.state.failures import StepFailure, fail
from plans.runtime.state.gates import open_gate
from plans.runtime.state.triggers import raise_trigger


def deliver(change: Change, step: Step, artifact: Artifact) -> None:
    """Let the step succeed with this artifact, fail on it, or wait for a person's verdict."""
    spec = change.spec(step)
    try:
        checkpoint = _vet(change, step, spec, artifact)
    except StepFailure as failure:
        fail(change, step, failure)
        return
    if checkpoint and checkpoint.passed is None:
        _ask_for_verdict(change, step, spec, artifact)
    else:
        succeed(change, step, artifact)


def is_usable(change: Change, step: Step, artifact: Artifact) -> bool:
    """Whether others may see the output of a step that failed part of the way."""
    spec = change.spec(step)
    if spec.checkpoint and spec.checkpoint.needs_person:
        return False
    try:
        _vet(change, step, spec, artifact)
    except StepFailure:
        return False
    return True


def succeed(change: Change, step: Step, artifact: Artifact) -> None:
    change.move(step, Step.State.SUCCEEDED, {"artifact": artifact.hash}, artifact=artifact)


def conclude(change: Change, checkpoint: Checkpoint, step: Step, issues: list[Issue]) -> None:
    checkpoint.passed, checkpoint.issues, checkpoint.checked_at = not issues, issues, change.now
    checkpoint.save()
    change.record(
        "checkpoint.failed" if issues else "checkpoint.passed",
        step,
        checkpoint=checkpoint.name,
        artifact=checkpoint.artifact.hash,
        issues=issues,
        suggested_action=checkpoint.suggested_action or None,
    )


def _vet(change: Change, step: Step, spec: StepSpec, artifact: Artifact) -> Checkpoint | None:
    if spec.output_schema is not None:
        _check_schema(spec.output_schema, artifact.output, change.vault)
    request, history = evaluation_input(change, step, step.preview)
    if refused := evaluator.violated_constraint(request, history, output=artifact.output):
        raise StepFailure.of(refused)
    if spec.checkpoint is None:
        return None
    tested = spec.checkpoint.rules
    issues = evaluator.issues_of(tested, request, history, output=artifact.output)
    checkpoint = Checkpoint(
        plan=change.plan,
        step=step,
        artifact=artifact,
        version=change.plan.version or 0,
        name=spec.checkpoint.id or "",
        suggested_action=spec.checkpoint.suggested_action or "",
        checked_at=change.now,
    )
    if spec.checkpoint.needs_person and not issues:
        checkpoint.save()
        return checkpoint
    conclude(change, checkpoint, step, issues)
    if issues:
        advice = (
            (
                "\n"
                + english("Suggested action: {suggested_action}").format(suggested_action=checkpoint.suggested_action)
            )
            if checkpoint.suggested_action
            else ""
        )
        raise StepFailure(
            "checkpoint_failed",
            (
                english("{artifact} failed its checkpoint: {cause!s}").format(
                    artifact=artifact, cause=rules.describe(issues, tested)
                )
                + advice
            ),
        )
    return checkpoint


def _check_schema(schema: dict[str, Any], output: Any, vault: Vault) -> None:
    real = vault.unmasked(output)
    try:
        violations = sandbox.run(json_schema.violations, schema, real)
    except (sandbox.LimitExceeded, ValueError) as error:
        raise StepFailure(
            "bad_output", english("The output could not be tested against its schema: {cause!s}").format(cause=error)
        ) from None
    if violations:
        if real is not output:  # a message quotes the value, and may cut it short
            violations = [
                each._replace(message=english("it does not meet `{keyword}`").format(keyword=each.keywords[-1]))
                for each in violations
            ]
        raise StepFailure(
            "bad_output",
            english("The output does not fit its schema: {names}").format(names="; ".join(map(str, violations))),
        )


def _ask_for_verdict(change: Change, step: Step, spec: StepSpec, artifact: Artifact) -> None:
    assert spec.checkpoint
    change.move(step, Step.State.WAITING, {"checkpoint": spec.checkpoint.id})
    preview = {
        "plan_id": change.plan.plan_id,
        "step_id": step.step_id,
        "checkpoint": spec.checkpoint.id,
        "artifact": {"name": artifact.name, "hash": artifact.hash, "output": artifact.output},
        "rules": [rule.as_json() for rule in spec.checkpoint.rules],
    }
    to_judge = [rule.words for rule in spec.checkpoint.rules if rule.check is None] or [spec.checkpoint.id or ""]
    rules_text = "; ".join(to_judge)
    summary = (
        english("Check the result of {step_id}: {rules}").format(step_id=step.step_id, rules=rules_text)
        if to_judge
        else english("Check the result of {step_id}").format(step_id=step.step_id)
    )
    open_gate(change, Gate.Kind.CHECKPOINT, preview, summary[:500], step)


def check_artifacts(change: Change, constraints: list[rules.Constraint], *, from_above: bool = False) -> None:
    """Hold the outputs that the plan already has against constraints that have just been added, here or above."""
    if not any(rule.applies(rule.tool, to_output=True) for rule in constraints):
        return
    breaches = {}
    for step in change.rows(change.plan.steps.current().filter(artifact__isnull=False).order_by("pk")):
        if not (tested := [rule for rule in constraints if rule.applies(step.preview["tool"], to_output=True)]):
            continue
        artifact = change.artifacts([step.step_id])[step.step_id]
        request, history = evaluation_input(change, step, step.preview)
        if from_above:
            values = {"args": step.preview["args"], "output": artifact.output}
            if cause := request.plan.lineage.breach(request.tool, values, change.vault, tested.__contains__):
                breaches[step.step_id] = f"{artifact}: {cause}"
        elif issues := evaluator.issues_of(tested, request, history, output=artifact.output):
            breaches[step.step_id] = english("{artifact}: the constraint {cause!s}").format(
                artifact=artifact, cause=rules.describe(issues, tested)
            )
    if breaches:
        raise_trigger(change, Trigger.Reason.CONSTRAINT_CHANGED, "\n".join(list(breaches.values())[:20]), breaches)
