"""Publishing a person's edit of a call's arguments as a version."""

from typing import Any

from django.db.models import Q

from ledger.english import english
from plans.core.base import references
from plans.core.plan.graph import Node
from plans.core.plan.patch import Proposal
from plans.errors import Unusable
from plans.models import Call, Gate, Step, Version
from plans.runtime.base.change import Change
from plans.runtime.outcomes.context import Found, with_found
from plans.runtime.outcomes.versions import prepare, store_version
from plans.runtime.scheduling.bind import check_preconditions
from plans.runtime.scheduling.evaluate_step import evaluate_step_or_raise
from plans.runtime.state.gates import close_gate


def publish_edit(
    change: Change,
    gate: Gate,
    edits: dict[str, Any],
    args: dict[str, Any],
    found: Found,
    looked_up_under: int,
    why: str,
) -> Gate:
    """`args` are all the new values, of which `edits` are the person's. Returns the new gate, or raises StepFailure."""
    assert change.actor
    editor, old = change.actor.name, change.get(Step, gate.step_id)
    patch = [{"op": "replace", "step": _edited(change.graph.nodes[old.step_id], old.field, edits)}]
    proposal = Proposal.parse({"base_version": change.plan.version, "why": why, "patch": patch})
    candidate = prepare(change, proposal, Version.Kind.EDIT)
    change.update(gate, edited=True)
    change.plan.rejections += 1
    change.calls_to_evaluate.add(gate.call)
    close_gate(
        change,
        gate,
        Gate.State.VOID,
        english("{editor} edited the arguments: {why}").format(editor=editor, why=why),
        asked=True,
    )
    store_version(change, candidate, proposal, skip_review=True)
    # Every other value stays as it was frozen, and is not bound again.
    step = change.steps([old.step_id])[old.step_id]
    change.update(
        step,
        alternative=old.alternative,
        missing=old.missing,
        edits=old.edits | dict.fromkeys(edits, editor),
        is_call=old.is_call,
        workspace=old.workspace,
    )
    change.stored.update_where(Call, Q(step=old.pk), step_id=step.pk)
    preview = with_found(change, {**gate.preview, "args": args}, found)
    check_preconditions(change, step, change.spec(step).preconditions, preview)
    evaluate_step_or_raise(change, step, preview, context_policy=looked_up_under)
    if step.gate_id is None:
        raise Unusable("context_failed", english("The policy changed while the edit was being made. Try again."))
    return change.get(Gate, step.gate_id)


def _edited(node: Node, field: str, edits: dict[str, Any]) -> dict[str, Any]:
    spec = node.spec.as_json()
    call = spec if field == "args" else spec[field]
    call["args"] = call.get("args", {}) | (edits if node.spec.literal_args else references.escaped(edits))
    # A value typed over a reference must not take the dependency with it.
    return spec | {"depends_on": [dependency.as_json() for dependency in node.dependencies]}
