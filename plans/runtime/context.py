"""Looking up a call's `context`, which the runtime does itself so that no planner can colour it."""

from datetime import timedelta
from typing import Any

from ledger.canonical import digest
from plans.core import binding, references, schemas
from plans.core.policy import Policy
from plans.core.references import BadReference
from plans.models import Step
from plans.runtime.examine import examine
from plans.runtime.failures import Reason, StepFailure, fail
from plans.runtime.transaction import changing
from plans.tools import ToolCall

LOOKUP_SECONDS = 30
# How long a worker may be silent before another does the lookup again. A second lookup only reads.
LEASE = timedelta(seconds=8)


def look_up(policy: Policy, name: str | None, args: dict[str, Any]) -> dict[str, Any]:
    """Call the tool's context tools. Never call this while holding a lock. Raises StepFailure."""
    context = {}
    for key, lookup in policy.tool(name).context.items():
        tool = policy.tool(lookup.tool)
        try:
            filled = references.substitute(lookup.args, ("args",), lambda ref: references.follow(ref, args, ref.path))
        except BadReference as error:
            raise _failure(key, str(error)) from None
        filled = binding.with_defaults(tool, filled)
        if tool.args_schema and (violations := schemas.violations(tool.args_schema, filled)):
            raise _failure(key, str(violations[0]))
        assert tool.run
        result = ToolCall(tool.run, filled, digest([lookup.tool, filled]), LOOKUP_SECONDS).wait(LOOKUP_SECONDS)
        if result is None or result.cause:
            raise _failure(key, result.cause.message if result and result.cause else "No answer came in time.")
        context[key] = result.output
    return context


def complete_preview(step_pk: int) -> None:
    """Add its context to a step that is bound but for that."""
    plan_pk = Step.objects.filter(pk=step_pk, looking_up=True).values_list("plan__pk", flat=True).first()
    if plan_pk is None:
        return
    with changing(plan_pk) as change:
        step, policy = change.get(Step, step_pk), change.policy
        if not (step.looking_up and step.due_at and step.due_at <= change.now):
            return
        change.update(step, due_at=change.now + LEASE)
    bound_as = step.digest
    found: dict[str, Any] | StepFailure
    try:
        found = look_up(policy, step.preview["tool"], step.preview["args"])
    except StepFailure as failure:
        found = failure
    with changing(plan_pk) as change:
        step = change.get(Step, step_pk)
        if not step.looking_up or step.digest != bound_as:
            return
        if isinstance(found, StepFailure):
            fail(change, step, found)
        else:
            examine(change, step, {**step.preview, "context": found})


def _failure(key: str, cause: str) -> StepFailure:
    return StepFailure(
        "context_failed", f"The context '{key}' could not be looked up: {cause}", Reason.TOOL_UNAVAILABLE
    )
