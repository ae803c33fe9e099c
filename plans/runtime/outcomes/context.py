"""Looking up a call's `context`, which the runtime does itself so that no planner can colour it."""

from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta
from typing import Any

from ledger.canonical import digest
from plans.core.base import json_schema, references
from plans.core.base.references import BadReference
from plans.core.evaluation import binding, secret_refs
from plans.core.policy.document import Policy
from plans.models import Step
from plans.runtime.base.change import Change
from plans.runtime.scheduling.evaluate_step import evaluate_step
from plans.runtime.state.failures import Reason, StepFailure, fail
from plans.runtime.state.redaction import safe_output
from plans.storage.vault import StoredVault
from plans.tools.call import ToolCall
from plans.tools.outcomes import CallContext

LOOKUP_SECONDS = 30


def look_up(
    policy: Policy, plan_pk: int, name: str | None, args: dict[str, Any], calls: list[Future[Any]] | None = None
) -> dict[str, Any]:
    """Call the tool's context tools. Never call this while holding a lock. Raises StepFailure.

    Each call is added to `calls`, since one that gave no answer in time is still running.
    """
    context, vault = {}, StoredVault("", plan_pk)
    args = vault.unmasked(args)
    for key, lookup in policy.tool(name).context.items():
        tool = policy.tool(lookup.tool)
        try:
            filled = references.substitute(lookup.args, ("args",), lambda ref: references.follow(ref, args, ref.path))
        except BadReference as error:
            raise _failure(key, str(error)) from None
        filled = binding.with_defaults(tool, filled)
        if tool.args_schema and (violations := json_schema.violations(tool.args_schema, filled)):
            raise _failure(key, vault.remasked(str(violations[0])))
        call = ToolCall(tool, filled, CallContext(plan_pk, digest([lookup.tool, filled]), LOOKUP_SECONDS))
        if calls is not None:
            calls.append(call.result)
        result = call.wait(LOOKUP_SECONDS)
        if result is None or result.cause:
            cause = result.cause.message if result and result.cause else "No answer came in time."
            raise _failure(key, vault.remasked(cause))
        context[key] = result.output
    return context


def claim_lookup(
    change: Change, step_pk: int, lease: timedelta, has_capacity: Callable[[Step], bool] = lambda step: True
) -> Step | None:
    """The step, if it is bound but for its context and no other worker is looking that up."""
    step = change.get(Step, step_pk)
    if change.is_stopped or not (step.looking_up and step.due_at and step.due_at <= change.now):
        return None
    if not has_capacity(step):
        return None
    change.update(step, due_at=change.now + lease)
    return step


def find(policy: Policy, step: Step, calls: list[Future[Any]] | None = None) -> dict[str, Any] | StepFailure:
    try:
        return look_up(policy, step.plan_id, step.preview["tool"], step.preview["args"], calls)
    except StepFailure as failure:
        return failure


def complete_preview(change: Change, as_taken: Step, policy_number: int, found: dict[str, Any] | StepFailure) -> None:
    step = change.get(Step, as_taken.pk)
    if not step.looking_up or step.digest != as_taken.digest:
        return
    if isinstance(found, StepFailure):
        fail(change, step, found)
    else:
        evaluate_step(
            change,
            step,
            {**step.preview, "context": concealed(change, step.preview["tool"], found)},
            context_policy=policy_number,
        )


def concealed(change: Change, name: str | None, context: dict[str, Any]) -> dict[str, Any]:
    """Without the secrets in what the lookups gave."""
    lookups = change.policy.tool(name).context
    return {
        key: safe_output(change, {"tool": lookups[key].tool, "args": {}}, value) if key in lookups else value
        for key, value in context.items()
    }


def _failure(key: str, cause: str) -> StepFailure:
    return StepFailure(
        "context_failed",
        f"The context '{key}' could not be looked up: {secret_refs.redacted(cause)}",
        Reason.TOOL_UNAVAILABLE,
    )
