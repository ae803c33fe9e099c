"""Gate: whether a bound call may run, must wait for people, or fails.

This runs at Bind, after a decision, whenever its grounds shift, and last at the claim. So a call starts only if it
would be allowed as things stand at that moment.
"""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from ledger.canonical import digest
from plans.core import binding, cel, expressions, quorum
from plans.core.document import StepSpec
from plans.core.policy import Tool
from plans.core.quorum import Requirement
from plans.core.references import BadReference
from plans.models import Gate, Step
from plans.runtime import attempts, checks, gates
from plans.runtime.change import Change
from plans.runtime.ending import withdraw_approval
from plans.runtime.failures import StepFailure, expire, fail, refuse
from plans.runtime.flags import RejectedTooOften, flags_of

_FLAG_REASONS = {
    "ran_before": "This step has already had an effect.",
    "repeat": "Another step of this plan made the same call.",
    "rejected_before": "A person rejected this same call in this plan, or edited it into another.",
}


def examine(change: Change, step: Step, preview: dict[str, Any] | None = None, **fields: Any) -> None:
    """Give the step a new `preview`, or look again at the one that it has."""
    try:
        examine_or_raise(change, step, preview, **fields)
    except RejectedTooOften as failure:
        withdraw_approval(change, step, failure.message)
        refuse(change, step, failure)
    except StepFailure as failure:
        if preview:
            change.update(step, preview=preview, tool=preview["tool"] or "")
        fail(change, step, failure)


def examine_or_raise(change: Change, step: Step, preview: dict[str, Any] | None = None, **fields: Any) -> None:
    spec = change.spec(step)
    tool = change.policy.tool((preview or step.preview)["tool"])
    preview = _under(tool, preview or step.preview)
    if step.attempts and not (tool.idempotent and preview == step.preview) and attempts.doubtful(change, step):
        raise StepFailure("policy_denied", "The policy has changed, so a retry could repeat the effect.")
    checks.check_permitted(change, spec, preview)
    checks.check_constraints(change, preview)
    fields |= _call_fields(change, step, spec, tool, preview)
    if step.undoes_id is None:
        checks.check_budget(change, fields["cost"])
    if preview.get("context", {}).keys() != tool.context.keys():
        withdraw_approval(change, step, "The policy now looks up other context for this call.")
        change.move(step, Step.State.PENDING, looking_up=True, due_at=change.now, **fields)
        change.lookups.append(step.pk)
        return
    flags = flags_of(change, step, fields["call"])
    requirements = [*checks.check_rules(change, step, preview), *_asked_by_plan(spec)]
    requirements = requirements or _one_reviewer(step, tool, flags)
    gate = _still_fitting(change, step, fields["digest"], flags)
    if gate and gate.expires_at and gate.expires_at <= change.now and not attempts.doubtful(change, step):
        expire(change, gate, step)
    elif gate:
        # What was put to people is not taken out of their hands, even if nothing asks for them any more.
        _recount(change, gate, requirements or gate.requirements, flags)
        change.move(step, Step.State.WAITING_APPROVAL if gate.is_open else Step.State.READY, **fields)
    elif requirements:
        change.move(step, Step.State.WAITING_APPROVAL, **fields)
        details = {"call": step.call, "flags": flags, "shown": _shown(tool, preview)}
        summary = ("Undo: " if step.undoes_id else "") + attempts.summary_of(change, preview)
        change.update(
            step, gate=gates.open_gate(change, Gate.Kind.STEP, preview, summary, step, requirements, **details)
        )
    else:
        change.move(step, Step.State.READY, gate=None, **fields)


def _under(tool: Tool, preview: dict[str, Any]) -> dict[str, Any]:
    """The preview with the parts that come from the policy as it is now. The arguments stay frozen."""
    run = binding.run_hash(tool)
    if preview.get("run") == run and (tool.context or "context" not in preview):
        return preview
    stale = {"run"} if tool.context else {"run", "context"}
    return {key: value for key, value in preview.items() if key not in stale} | ({"run": run} if run else {})


def _call_fields(change: Change, step: Step, spec: StepSpec, tool: Tool, preview: dict[str, Any]) -> dict[str, Any]:
    try:
        resources = binding.resources_of(spec, tool, preview["args"])
    except BadReference as error:
        raise StepFailure("bad_args", str(error)) from None
    is_undo = step.undoes_id is not None
    return {
        "preview": preview,
        "digest": digest(preview),
        "call": binding.call_hash(preview),
        "tool": preview["tool"] or "",
        "by_worker": tool.run is not None,
        "resources": resources,
        "cost": Decimal(0) if is_undo else change.policy.reservation(preview["tool"], spec),
        "rank": 0 if is_undo else change.graph.rank(step.step_id),
    }


def _asked_by_plan(spec: StepSpec) -> list[Requirement]:
    groups = dict.fromkeys(dependency.group for dependency in spec.approvals)
    return [Requirement(group, why="The plan asks for approval of this step.") for group in groups]


def _one_reviewer(step: Step, tool: Tool, flags: list[str]) -> list[Requirement]:
    reasons = [
        *(["The policy rates this tool as high risk."] if tool.risk == "high" else []),
        *(["It would undo an earlier effect."] if step.undoes_id else []),
        *(["A person edited its arguments."] if step.edits else []),
        *(_FLAG_REASONS[flag] for flag in flags),
    ]
    return [Requirement(why=" ".join(reasons))] if reasons else []


def _still_fitting(change: Change, step: Step, new_digest: str, flags: list[str]) -> Gate | None:
    """The step's gate, unless those who approved at it would have been told something else today."""
    gate = gates.gate_on_call(change, step)
    if gate and gate.digest != new_digest:
        withdraw_approval(change, step, "The policy changed how this call is made.")
    elif gate and (unseen := [flag for flag in flags if flag not in gate.flags]) and gate.decisions.exists():
        withdraw_approval(change, step, f"Its approvers could not know this: {_FLAG_REASONS[unseen[0]]}")
    else:
        return gate
    return None


def _recount(change: Change, gate: Gate, requirements: list[Requirement], flags: list[str]) -> None:
    def gist(of: list[Requirement]) -> list[Any]:
        return [{**requirement.as_json(), "why": None} for requirement in of]

    flags = flags if gate.is_open else sorted({*flags, *gate.flags}, key=list(_FLAG_REASONS).index)
    changed = gist(requirements) != gist(gate.requirements) or flags != gate.flags
    if changed or gate.is_open:
        change.update(gate, requires=[requirement.as_json() for requirement in requirements], flags=flags)
    if changed:
        assert gate.expires_at
        change.update(
            gate, expires_at=min(gate.expires_at, change.now + timedelta(seconds=quorum.expiry(requirements)))
        )
        change.update(gate, due_at=gates.next_due(gate, change.now))
        gates.record_gate(change, "gate.changed", gate, **gates.terms(gate))
    met = gates.has_quorum(change, gate)
    if met and gate.is_open:
        gates.close_gate(change, gate, Gate.State.APPROVED)
    elif not met and not gate.is_open:
        note = "More approval is needed than when it was approved." if changed else "An approver no longer qualifies."
        change.update(gate, state=Gate.State.OPEN, note=note, closed_at=None, due_at=gates.next_due(gate, change.now))
        gates.record_gate(change, "gate.reopened", gate, note=note)


def _shown(tool: Tool, preview: dict[str, Any]) -> list[dict[str, Any]]:
    values = expressions.evaluate(
        list(tool.show.values()), {"args": preview["args"], "context": preview.get("context", {})}
    )
    return [
        {"label": label, "error": value.message} if isinstance(value, cel.Error) else {"label": label, "value": value}
        for label, value in zip(tool.show, values, strict=True)
    ]
