"""Acting on the evaluation of a bound call, which may run, must wait for people, or fails.

This runs at Bind, after a decision, whenever its grounds shift, and last at the claim. So a call starts only if it
would be allowed as things stand at that moment.
"""

from typing import Any

from ledger.canonical import digest
from ledger.english import english
from plans.core.base.references import BadReference
from plans.core.cel import expressions, interpreter
from plans.core.evaluation import binding, line_cover, matching, secret_refs
from plans.core.evaluation.call_summary import UNDO
from plans.core.evaluation.evaluator import (
    FLAGS,
    NeedsApproval,
    NeedsContext,
    Refused,
    cost_of,
    evaluate_call,
)
from plans.core.evaluation.request import EvaluationRequest
from plans.core.policy.document import Tool
from plans.models import Gate, Step
from plans.models.in_force import numbered
from plans.runtime.base.change import Change
from plans.runtime.scheduling.call_history import evaluation_input
from plans.runtime.scheduling.match_allowance import AllowanceMatch, match_allowance
from plans.runtime.state import attempts, gates, limits
from plans.runtime.state.count_approvals import recount_gate
from plans.runtime.state.ending import withdraw_approval
from plans.runtime.state.failures import Reason, StepFailure, expire, fail, refuse


def evaluate_step(change: Change, step: Step, preview: dict[str, Any] | None = None, **fields: Any) -> None:
    """Give the step a new `preview`, or look again at the one that it has."""
    try:
        evaluate_step_or_raise(change, step, preview, **fields)
    except StepFailure as failure:
        if preview:
            preview = concealed_preview(change, change.policy.tool(preview["tool"]), preview)
            change.update(step, preview=preview, tool=preview["tool"] or "")
        if failure.reason == Reason.REJECTED:
            withdraw_approval(change, step, failure.message)
            refuse(change, step, failure)
        else:
            fail(change, step, failure)


def evaluate_step_or_raise(change: Change, step: Step, preview: dict[str, Any] | None = None, **fields: Any) -> None:
    tool = change.policy.tool((preview or step.preview)["tool"])
    preview = _with_current_policy(tool, concealed_preview(change, tool, preview or step.preview, is_new=bool(preview)))
    if (person := change.on_behalf_of) and preview.get("on_behalf_of") != person:
        preview = {**preview, "on_behalf_of": person}
    if step.attempts and not (tool.idempotent and preview == step.preview) and attempts.attempt_in_doubt(change, step):
        raise StepFailure("policy_denied", english("The policy has changed, so a retry could repeat the effect."))
    has_context = _has_context(change, preview, fields.get("context_policy", step.context_policy))
    request, history = evaluation_input(change, step, preview, lacks_context=not has_context)
    verdict = evaluate_call(change.policy, request, history)
    if isinstance(verdict, Refused):
        raise StepFailure.of(verdict)
    fields |= {"call": history.call, **_call_fields(change, step, request, tool)}
    if isinstance(verdict, NeedsContext):
        withdraw_approval(change, step, english("The policy now looks up other context for this call."))
        change.move(step, Step.State.PENDING, looking_up=True, due_at=change.now, **fields)
        change.lookups.append(step.pk)
        return
    requirements, flags = (verdict.requirements, verdict.flags) if isinstance(verdict, NeedsApproval) else ([], [])
    gate = _reusable_gate(change, step, fields["digest"], flags)
    if gate and gate.expires_at and gate.expires_at <= change.now and not attempts.attempt_in_doubt(change, step):
        expire(change, gate, step)
        return
    if gate:
        # What was put to people is not taken out of their hands, even if nothing asks for them any more.
        recount_gate(change, gate, requirements or gate.requirements, flags)
    found = AllowanceMatch()
    if isinstance(verdict, NeedsApproval) and (gate is None or gate.is_open):
        found = match_allowance(change, step, request, history, verdict)
    fields |= found.fields
    if found.allowance:
        if gate:
            change.update(gate, replaced_by_id=found.allowance.gate_id)
        withdraw_approval(
            change,
            step,
            english("Allowance {gate_id} took the place of this gate.").format(gate_id=found.allowance.gate_id),
        )
        change.move(step, Step.State.READY, {"allowance": found.allowance.gate_id}, gate=None, **fields)
    elif gate:
        change.update(gate, outside=list(found.outside) or gate.outside)
        change.move(step, Step.State.WAITING_APPROVAL if gate.is_open else Step.State.READY, **fields)
    elif requirements:
        if cause := limits.too_many_gates(change):
            raise StepFailure("too_many_open_gates", cause, Reason.BUDGET_EXHAUSTED)
        change.move(step, Step.State.WAITING_APPROVAL, **fields)
        cover = found.cover or line_cover.cover_line(change.policy, request, history, {})
        shown = [*_shown(change, tool, preview), *line_cover.what_stopped(tool, preview, cover)]
        details: dict[str, Any] = {"call": step.call, "flags": flags, "shown": shown}
        details["outside"] = list(found.outside)
        summary = (UNDO if step.undoes_id else "{summary}").format(summary=attempts.summary_of(change, preview))
        change.update(
            step, gate=gates.open_gate(change, Gate.Kind.STEP, preview, summary, step, requirements, **details)
        )
    else:
        change.move(step, Step.State.READY, gate=None, **fields)
    change.just_evaluated = step.pk, len(change.entries)


def require_new_approval(change: Change, step: Step, note: str) -> None:
    """Let the approval of a step's call count no longer, and tell the people at its next gate why."""
    withdraw_approval(change, step, note)
    change.update(step, gate=None, is_asked_afresh=True)
    evaluate_step(change, step)
    if gate := gates.gate_on_call(change, step):
        change.update(gate, note=note)


def concealed_preview(change: Change, tool: Tool, preview: dict[str, Any], *, is_new: bool = True) -> dict[str, Any]:
    """A secret argument may have come in the clear: from a default, from an output, or before the policy named it."""
    conceal = secret_refs.concealed_args if is_new else secret_refs.with_handles  # masks are frozen with the call
    args = conceal(tool, preview["args"], change.vault)
    return preview if args is preview["args"] else {**preview, "args": args}


def _with_current_policy(tool: Tool, preview: dict[str, Any]) -> dict[str, Any]:
    """The preview with the parts that come from the policy as it is now. The arguments stay frozen."""
    run = binding.run_hash(tool)
    if preview.get("run") == run and (tool.context or "context" not in preview):
        return preview
    stale = {"run"} if tool.context else {"run", "context", "read_from"}
    return {key: value for key, value in preview.items() if key not in stale} | ({"run": run} if run else {})


def _has_context(change: Change, preview: dict[str, Any], looked_up_under: int) -> bool:
    """Whether the preview holds what the policy in force would have looked up."""
    name, policy = preview["tool"], change.policy
    if preview.get("context", {}).keys() != policy.tool(name).context.keys():
        return False
    if policy.reads_origins(name) and "origins" not in preview:
        return False
    if "context" not in preview or looked_up_under == change.in_force.number:
        return True
    return binding.lookups_hash(numbered(looked_up_under).policy, name) == binding.lookups_hash(policy, name)


def _call_fields(change: Change, step: Step, request: EvaluationRequest, tool: Tool) -> dict[str, Any]:
    try:
        args = request.preview["args"]
        args = secret_refs.comparable_args(tool, args, change.vault) if tool.resources else args
        resources = binding.resources_of(request.spec, tool, args)
    except BadReference as error:
        raise StepFailure("bad_args", str(error)) from None
    return {
        "preview": request.preview,
        "digest": digest(request.preview),
        "tool": request.tool or "",
        "by_worker": tool.run is not None,
        "delegate": request.preview.get("delegate", ""),
        "resources": change.above.lent(resources),
        "cost": cost_of(change.policy, request),
        "rank": 0 if request.kinds.is_undo else change.excerpt(step.step_id).rank(step.step_id),
    }


def _reusable_gate(change: Change, step: Step, new_digest: str, flags: list[str]) -> Gate | None:
    """The step's gate, unless those who approved at it would have been told something else today."""
    gate = gates.gate_on_call(change, step)
    if gate and gate.preview.get("on_behalf_of", "") != change.on_behalf_of:
        withdraw_approval(change, step, english("The agent has since named the person for whom it acts."))
    elif gate and gate.digest != new_digest:
        withdraw_approval(change, step, english("The policy changed how this call is made."))
    elif gate and (unseen := [flag for flag in flags if flag not in gate.flags]) and gate.decisions.exists():
        withdraw_approval(
            change, step, english("Its approvers could not know this: {why!s}").format(why=FLAGS[unseen[0]])
        )
    else:
        return gate
    return None


def _shown(change: Change, tool: Tool, preview: dict[str, Any]) -> list[dict[str, Any]]:
    scope = change.vault.unmasked(matching.values_of(preview)) | {"values": change.policy.current_values}
    values = expressions.evaluate(list(tool.show.values()), scope)
    return [
        {"label": label, "error": change.vault.remasked(value.message)}
        if isinstance(value, interpreter.Error)
        else {"label": label, "value": change.vault.remasked(value)}
        for label, value in zip(tool.show, values, strict=True)
    ]
