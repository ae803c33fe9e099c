"""Looking up what rules read beside a call's arguments. The runtime does it, so that no planner can colour it."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.utils import timezone

from ledger.canonical import digest
from ledger.english import english
from plans.core.base import json_schema
from plans.core.base.references import BadReference
from plans.core.evaluation import binding, secret_refs
from plans.core.plan.document import Call
from plans.core.policy.document import Policy
from plans.models import Step
from plans.queries.readings import ReadFirst, Reading, filled_args, reading_for, require_fresh
from plans.queries.sources import origins_of
from plans.runtime.base.change import Change
from plans.runtime.scheduling.evaluate_step import evaluate_step
from plans.runtime.state.failures import Reason, StepFailure, fail
from plans.runtime.state.redaction import safe_output
from plans.storage.vault import StoredVault
from plans.tools.call import ToolCall
from plans.tools.outcomes import CallContext

LOOKUP_SECONDS = 30


@dataclass
class Found:
    outputs: dict[str, Any] = field(default_factory=dict)  # of the tools that Plangate called, with their secrets
    readings: dict[str, Reading] = field(default_factory=dict)
    origins: dict[str, list[str]] | None = None


def look_up(
    policy: Policy, plan_pk: int, name: str | None, args: dict[str, Any], calls: list[Future[Any]] | None = None
) -> Found:
    """For a call with these `args`, as they are stored. Never call this while holding a lock. Raises StepFailure.

    Each call of a tool is added to `calls`, since one that gave no answer in time is still running.
    """
    found, vault, now = Found(), StoredVault("", plan_pk), timezone.now()
    real = vault.unmasked(args)
    for key, lookup in policy.tool(name).context.items():
        try:
            if policy.tool(lookup.tool).run:
                found.outputs[key] = _call(policy, vault, key, lookup, real, calls)
            else:
                found.readings[key] = reading_for(policy, plan_pk, lookup, real, now)
        except BadReference as error:
            raise _failure(key, str(error)) from None
        except ReadFirst as error:
            raise StepFailure("read_first", str(error), Reason.STALE_INPUT) from None
    if policy.reads_origins(name):
        found.origins = origins_of(plan_pk, args, now)
    return found


def _call(
    policy: Policy, vault: StoredVault, key: str, lookup: Call, args: dict[str, Any], calls: list[Future[Any]] | None
) -> Any:
    assert vault.plan_pk
    tool = policy.tool(lookup.tool)
    filled = binding.with_defaults(tool, filled_args(lookup, args))
    if tool.args_schema and (violations := json_schema.violations(tool.args_schema, filled)):
        raise _failure(key, vault.remasked(str(violations[0])))
    call = ToolCall(tool, filled, CallContext(vault.plan_pk, digest([lookup.tool, filled]), LOOKUP_SECONDS))
    if calls is not None:
        calls.append(call.result)
    result = call.wait(LOOKUP_SECONDS)
    if result is None or result.cause:
        cause = result.cause.message if result and result.cause else english("No answer came in time.")
        raise _failure(key, vault.remasked(cause))
    return result.output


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


def find(policy: Policy, step: Step, calls: list[Future[Any]] | None = None) -> Found | StepFailure:
    try:
        return look_up(policy, step.plan_id, step.preview["tool"], step.preview["args"], calls)
    except StepFailure as failure:
        return failure


def complete_preview(change: Change, as_taken: Step, policy_number: int, found: Found | StepFailure) -> None:
    step = change.get(Step, as_taken.pk)
    if not step.looking_up or step.digest != as_taken.digest:
        return
    try:
        if isinstance(found, StepFailure):
            raise found
        preview = with_found(change, step.preview, found)
    except StepFailure as failure:
        fail(change, step, failure)
    else:
        evaluate_step(change, step, preview, context_policy=policy_number)


def with_found(change: Change, preview: dict[str, Any], found: Found) -> dict[str, Any]:
    """The preview with what was looked up, less its secrets. Raises StepFailure if a reading has since gone stale."""
    try:
        for reading in found.readings.values():
            require_fresh(reading)
    except ReadFirst as error:
        raise StepFailure("read_first", str(error), Reason.STALE_INPUT) from None
    lookups = change.policy.tool(preview["tool"]).context
    context = {
        key: safe_output(change, {"tool": lookups[key].tool, "args": {}}, value) if key in lookups else value
        for key, value in found.outputs.items()
    }
    parts = {
        "context": (context | {key: reading.data for key, reading in found.readings.items()}) or None,
        "read_from": {key: reading.step_id for key, reading in found.readings.items()} or None,
        "origins": found.origins,
    }
    return {key: value for key, value in (preview | parts).items() if key not in parts or value is not None}


def _failure(key: str, cause: str) -> StepFailure:
    return StepFailure(
        "context_failed",
        english("The context '{key}' could not be looked up: {cause}").format(
            key=key, cause=secret_refs.redacted(cause)
        ),
        Reason.TOOL_UNAVAILABLE,
    )
