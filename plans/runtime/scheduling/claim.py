"""Claim: the last check of a call, and the start of its attempt. Workers and agents both come through it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from random import SystemRandom
from typing import Any

from django.db.models import Q

from ledger.canonical import digest
from ledger.types import EventType
from plans.core.evaluation import binding, line_cover
from plans.core.evaluation.subjects import subjects_of
from plans.core.policy.document import Tool
from plans.models import Attempt, SpotCheck, Step, Subject
from plans.queries.readings import ReadFirst, require_still_fresh
from plans.queries.resources import busy_resources
from plans.queries.session_writes import earlier_writes
from plans.runtime.base.change import Change
from plans.runtime.scheduling import match_allowance
from plans.runtime.scheduling.advance import advance
from plans.runtime.scheduling.evaluate_step import evaluate_step
from plans.runtime.state import attempts, slots
from plans.runtime.state.failures import Reason, StepFailure, fail

_CHANCE = SystemRandom()
_CONTRACT = (
    "id",
    "delegate",
    "objective",
    "non_goals",
    "allowed_capabilities",
    "budget",
    "output_schema",
    "checkpoint",
)


@dataclass(frozen=True)
class Claim:
    attempt: Attempt
    tool: Tool
    details: dict[str, Any]
    args: dict[str, Any]  # with its secrets, which nothing may store
    earlier_writes: frozenset[int]
    has_feedback: bool = False

    def as_json(self) -> dict[str, Any]:
        """With handles and masks in place of secrets."""
        attempt, preview = self.attempt, self.attempt.preview
        return {
            "attempt_id": attempt.pk,
            "version": attempt.version,
            "attempt": attempt.number,
            "idempotency_key": attempt.idempotency_key,
            **{key: preview[key] for key in ("plan_id", "step_id", "args")},
            "tool": None if attempt.delegate else preview["tool"],
            **self.details,
        }


def claim_next(
    change: Change,
    which: Q,
    lease: float | None,
    has_capacity: Callable[[Step], bool] = lambda step: True,
    *,
    is_limited: bool = True,
) -> Claim | None:
    """Start the ready step with the longest remaining path that has room, money and, still, permission."""
    passed_over = Q()
    while step := _best_candidate(change, which & ~passed_over if passed_over else which, is_limited):
        if busy_resources(change.policy, step.resources):
            passed_over |= Q(resources=step.resources)
            continue
        if not has_capacity(step):
            passed_over |= Q(tool=step.tool)
            continue
        if change.just_evaluated != (step.pk, len(change.entries)):
            evaluate_step(change, step)
        if step.state == Step.State.READY and "read_from" in step.preview and not step.attempts:
            _refuse_if_stale(change, step)
        if step.state == Step.State.READY:
            # Having lost a race for a slot, lock no others: they might come earlier in the order.
            return start_attempt(change, step, lease) if slots.lock_if_free(change.policy, step.resources) else None
        advance(change)
    return None


def _refuse_if_stale(change: Change, step: Step) -> None:
    try:
        require_still_fresh(change.policy, change.plan.pk, step.preview)
    except ReadFirst as error:
        fail(change, step, StepFailure("read_first", str(error), Reason.STALE_INPUT))


def _best_candidate(change: Change, which: Q, is_limited: bool) -> Step | None:
    plan = change.plan
    if plan.active_id is None or change.is_stopped:
        return None
    ready = which & Q(held=False)
    is_full = is_limited and plan.running >= change.max_parallel
    if plan.is_paused or is_full or (plan.is_in_tree and attempts.is_tree_full(change)):
        ready &= Q(undoes__isnull=False)
    elif plan.budget is not None and plan.reserved:
        ready &= Q(cost__lte=plan.budget - plan.spent - plan.reserved) | Q(undoes__isnull=False)
    return change.stored.first_ready(ready)


def start_attempt(
    change: Change, step: Step, lease: float | None, event: EventType = "attempt.started", **more: Any
) -> Claim:
    """Only `claim_next` checks that it may start."""
    plan, spec, tool = change.plan, change.spec(step), change.policy.tool(step.preview["tool"])
    effects = len(attempts.effects_of(change, step)) if plan.writes else 0
    if earlier := attempts.attempt_in_doubt(change, step):
        attempts.set_outcome(change, earlier, Attempt.Outcome.RETRIED)
    timeout_at = change.now + timedelta(seconds=spec.budget.timeout)
    approver_names, allowed = match_allowance.draw(change, step)
    attempt = Attempt(
        plan_id=plan.pk,
        agent_id=plan.owner_id,
        step_id=step.pk,
        version=plan.version or 0,
        number=step.attempts + 1,
        inherits_doubt=earlier is not None,
        preview=step.preview,
        digest=step.digest,
        call=step.call,
        tool=step.tool,
        idempotency_key=digest([plan.plan_id, step.step_id, step.call, effects]),
        gate_id=step.gate_id,
        allowance_id=step.allowance_id,
        allowance_requires=step.allowance_requires,
        line_cover=step.line_cover,
        allowed_by=approver_names,
        token_id=change.actor.token_id if change.actor and step.delegate else None,
        has_effects=(tool.has_effects and not line_cover.only_reads(tool, step.preview)) or earlier is not None,
        idempotent=tool.idempotent,
        by_worker=step.by_worker,
        holds_slots=bool(step.resources),
        cost=step.cost,
        lease=lease,
        started_at=change.now,
        timeout_at=timeout_at,
        due_at=min(timeout_at, change.now + timedelta(seconds=lease)) if lease else timeout_at,
    )
    change.add(attempt)
    change.save_secrets()  # a total reads the attempt with its real values, maybe later in this change
    for key in subjects_of(tool, step.preview) if attempt.has_effects else ():
        change.stored.insert_unread(Subject(key=key, attempt_id=attempt.pk))
    is_unseen = attempt.has_effects and attempt.number == 1 and step.gate_id is None and event == "attempt.started"
    if is_unseen and _CHANCE.random() < change.policy.spot_check_share(tool):  # no event tells the agent of it
        change.stored.insert_unread(SpotCheck(plan_id=plan.pk, attempt_id=attempt.pk))
    if step.resources:
        slots.take(attempt, step.resources)
    if step.undoes_id is None:
        plan.running += 1
        plan.reserved += step.cost
    change.record(
        event,
        attempt,
        asked=True,
        digest=step.digest,
        gate=step.gate_id,
        tool=step.preview["tool"],
        args=step.preview["args"],
        idempotency_key=attempt.idempotency_key,
        policy=change.in_force.hash,
        reserved=float(step.cost),
        **binding.workspace_of(step.preview),
        **{part: step.preview[part] for part in ("on_behalf_of", "read_from", "origins") if part in step.preview},
        **allowed,
        **more,
    )
    change.move(step, Step.State.RUNNING, attempts=attempt.number, tries=step.tries + 1)
    if attempt.has_effects:
        plan.writes += 1
        change.calls_to_evaluate.add(step.call)  # any twin of this call is now a repeat
    details = {} if step.by_worker else _for_agent(change, step)
    args = change.vault.opened(step.preview["args"])
    return Claim(attempt, tool, details, args, earlier_writes(attempt, tool, change.policy), plan.has_feedback)


def _for_agent(change: Change, step: Step) -> dict[str, Any]:
    """Whoever a step is delegated to gets its contract and inputs, and nothing else of the plan."""
    spec = change.spec(step).as_json()
    return {
        "inputs": change.outputs(step.preview["inputs"]),
        "missing": step.missing,
        "step": {key: spec[key] for key in _CONTRACT if key in spec} if step.delegate else spec,
        "constraints": [] if step.delegate else [constraint.as_json() for constraint in change.constraints],
    }
