"""Bind: from a pending step whose dependencies allow it to the frozen values of its call."""

import zlib
from collections.abc import Iterable
from typing import Any

from django.db.models import Q

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import formatting
from plans.core.base.references import BadReference
from plans.core.cel import expressions, interpreter
from plans.core.evaluation import binding, evaluator
from plans.core.plan import joins, rules
from plans.core.plan.document import Dependency
from plans.core.plan.graph import Node
from plans.core.plan.joins import Verdict
from plans.models import Artifact, Attempt, Step
from plans.runtime.base.change import Change
from plans.runtime.scheduling.call_history import evaluation_input
from plans.runtime.scheduling.evaluate_step import evaluate_step
from plans.runtime.state.failures import Reason, StepFailure, fail


def consider(change: Change, step: Step) -> None:
    """Bind the step, skip it, or leave it to wait."""
    if step.state != Step.State.PENDING or step.held or step.looking_up or step.until is not None:
        return
    if step.undoes_id:
        spec = change.spec(step)
        evaluate_step(
            change, step, binding.preview_of(change.plan.plan_id, step.step_id, spec, spec.tool, spec.args, {})
        )
        return
    node = change.excerpt(step.step_id).nodes[step.step_id]
    states = _states_of_sources(change, node)
    try:
        # Conditions come last: one that reads a failed or skipped step would only report that again.
        verdict = joins.verdict(node, states)
        if node.is_conditional and verdict in (Verdict.GO, Verdict.WAIT):
            verdict = joins.verdict(node, states, lambda dependency: _holds(change, dependency, states))
        if verdict is Verdict.SKIP:
            change.move(step, Step.State.SKIPPED)
        elif verdict is not Verdict.GO or awaits_old_attempt(change, step):
            change.update(
                step, awaits=one_to_await(node, (id for id, state in states.items() if state not in joins.ENDED))
            )
        else:
            preview, missing = bound_call(change, step)
            evaluate_step(change, step, preview, missing=missing)
    except StepFailure as failure:
        fail(change, step, failure)


def one_to_await(node: Node, unfinished: Iterable[str]) -> str:
    """The dependency whose success is next worth a look, or nothing if every one's is.

    The choice follows no order in which steps finish, so a join of n steps is looked at about log n times.
    """
    if node.spec.join == "any" or node.is_conditional:
        return ""
    return max(unfinished, key=lambda id: zlib.crc32(id.encode()), default="")


def awaits_old_attempt(change: Change, step: Step) -> bool:
    """Whether the step replaces one whose attempt may have had an effect, and nobody knows yet."""
    if step.since == 1 or not change.plan.writes:
        return False
    older = [row.pk for row in change.select(Step, Q(plan=change.plan.pk, step_id=step.step_id, until__isnull=False))]
    doubtful = Q(step__in=older, has_effects=True, outcome=Attempt.Outcome.UNKNOWN)
    return bool(older and change.select(Attempt, doubtful, limit=1))


def bound_call(change: Change, step: Step) -> tuple[dict[str, Any], list[str]]:
    """The step's preview, before the policy adds to it, and the dependencies that it must do without."""
    node = change.excerpt(step.step_id).nodes[step.step_id]
    spec, name = node.spec, node.spec.call(step.field)[0]
    inputs = change.artifacts(node.sources("data"))
    if spec.join != "settled":
        succeeded = change.steps(inputs)
        inputs = {id: artifact for id, artifact in inputs.items() if succeeded[id].state == Step.State.SUCCEEDED}
    _check_fresh(change, node, inputs)
    hashes = {id: artifact.hash for id, artifact in inputs.items()}
    outputs = {id: artifact.output for id, artifact in inputs.items()}
    # Those that need no arguments go first: they may be there to explain a field that is absent.
    early = [rule for rule in spec.preconditions if "args" not in rule.reads.variables]
    check_preconditions(change, step, early, {"args": {}, "inputs": hashes})
    plan, tool = change.plan, change.policy.tool(name)
    try:
        args, plan.reference_budget = binding.bound_args(
            change.excerpt(step.step_id), spec, step.field, tool, outputs, plan.reference_budget
        )
    except BadReference as error:
        raise StepFailure("binding_failed", str(error)) from None
    preview = binding.preview_of(change.plan.plan_id, step.step_id, spec, name, args, hashes, step.workspace)
    check_preconditions(change, step, [rule for rule in spec.preconditions if rule not in early], preview)
    return preview, _missing(change, node)


def _missing(change: Change, node: Node) -> list[str]:
    usable = {"succeeded", "partial"} if node.spec.join == "settled" else {"succeeded"}
    return [id for id, source in change.steps(node.sources("data", "control")).items() if source.standing not in usable]


def _states_of_sources(change: Change, node: Node) -> dict[str, str]:
    states = {id: source.standing for id, source in change.steps(node.edges).items()}
    # To any other step, a blocked dependency is as good as a pending one.
    if "pending" in states.values() and (node.spec.join != "all" or node.sources("resource")):
        states |= dict.fromkeys(change.blocked & states.keys(), "blocked")
    return states


def _holds(change: Change, dependency: Dependency, states: dict[str, str]) -> bool | None:
    assert dependency.when
    reads = expressions.reads(dependency.when)
    ids = list(states) if reads.all_of("steps") else reads.keys("steps")
    if any(states[id] not in joins.ENDED for id in ids):
        return None
    (value,) = expressions.evaluate(
        [dependency.when], change.vault.unmasked({"facts": change.graph.document.facts, "steps": change.outputs(ids)})
    )
    if isinstance(value, bool):
        return value
    shown = change.vault.remasked
    cause = (
        shown(value.message)
        if isinstance(value, interpreter.Error)
        else english("it gave {value}").format(value=canonical(shown(value))[:100])
    )
    raise StepFailure(
        "precondition_failed",
        english("The condition `{when}` is neither true nor false: {cause!s}").format(
            when=dependency.when, cause=cause
        ),
    )


def _check_fresh(change: Change, node: Node, inputs: dict[str, Artifact]) -> None:
    stale = {}
    for dependency in node.dependencies:
        if dependency.max_age is not None and (artifact := inputs.get(str(dependency.step))):
            age = (change.now - artifact.as_of).total_seconds()
            if age > dependency.max_age:
                limit = formatting.duration(dependency.max_age)
                stale[artifact.step_id] = english(
                    "{artifact} is {duration!s} old, and may be at most {limit!s}."
                ).format(artifact=artifact, duration=formatting.duration(age), limit=limit)
    if stale:
        raise StepFailure("stale_input", " ".join(stale.values()), Reason.STALE_INPUT, list(stale))


def check_preconditions(change: Change, step: Step, tested: list[rules.Precondition], preview: dict[str, Any]) -> None:
    if tested and (issues := evaluator.issues_of(tested, *evaluation_input(change, step, preview))):
        raise StepFailure(
            "precondition_failed", english("The precondition {cause!s}").format(cause=rules.describe(issues, tested))
        )
