"""The agent as a worker: claiming steps, and reporting on them."""

from functools import partial
from itertools import count
from typing import Any

from asgiref.sync import sync_to_async
from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils import timezone
from ninja import Field, Router, Status

from accounts.http import Request
from accounts.models import Role
from ledger.db import statements
from plans.api import schemas
from plans.api.common import Wait, answers, get_plan
from plans.api.delegation import ANY_RATE, authenticate_again, token_for
from plans.api.idempotency import idempotent, is_repeated
from plans.api.serializers import feedback_json
from plans.core.base.base_schema import BaseSchema, Id, Many, Timeout
from plans.core.plan.document import DELEGATE
from plans.core.plan.results import Result
from plans.models import Attempt, Plan
from plans.queries import progress
from plans.queries.claimable import for_whom, has_ready_step, plans_with_work, states_around, wanted, was_refused
from plans.queries.lineage import child_for
from plans.runtime.actions import take_feedback
from plans.runtime.actions.claim_step import claim
from plans.runtime.actions.idempotency import Reply
from plans.runtime.actions.report_result import finish, heartbeat
from plans.storage.graphs import graph_of
from plans.storage.vault import StoredVault, unmasked
from plans.wakeups import long_polls, topics

router = Router(tags=["Claims"])

_NOTHING = Reply(204, None)


class Wanted(BaseSchema):
    plan_id: Id | None = None
    step_id: Id | None = None
    tools: Many[str] | None = None
    delegated: bool = Field(False, description="Only steps that are delegated to the caller.")
    wait: Wait = 0
    lease: Timeout | None = None


@router.post("/claims", response=answers(schemas.Claim) | {204: None}, exclude_unset=True)
async def claim_step(request: Request, body: Wanted = Wanted()) -> Status[Any]:
    """Claim a ready step of one of the caller's plans, or one that is delegated to the caller.

    With `lease`, send a heartbeat within that many seconds.
    """
    agent, which = request.user, wanted(body.step_id, [DELEGATE] if body.delegated else body.tools)
    agent.require("claim steps", Role.AGENT, Role.REVIEWER)
    plan = await sync_to_async(_plan_to_claim_from)(request, body.plan_id) if body.plan_id or agent.acts_for else None
    if agent.acts_for and plan is None:
        return Status(204, None)

    looks, began = count(), timezone.now()

    def try_plan(plan_pk: int) -> Reply | None:
        found = claim(plan_pk, agent, which, body.lease)
        if found is None:
            return None
        given = found.as_json() | feedback_json(take_feedback.for_claim(found.attempt) if found.has_feedback else [])
        return Reply(
            200,
            unmasked(plan_pk, given) | {"args": found.args} | _token(found.attempt),
            plan_pk,
            {key: given[key] for key in given.keys() - {"inputs", "constraints"}},
        )

    def replay() -> Reply | None:
        return idempotent(request, lambda: None) if is_repeated(request) else None

    def look() -> Reply | None:
        if next(looks):
            authenticate_again(request)  # before and not after, or a step would be claimed for nobody
        if plan is None:
            replies = (idempotent(request, partial(try_plan, pk)) for pk in plans_with_work(agent, which))
            return next(filter(None, replies), None) or replay()
        # A try takes the plan's lock. An agent that will not wait always gets one, since it also applies a new policy.
        is_worthwhile = not body.wait or has_ready_step(plan.pk, which & for_whom(agent, plan))
        reply = idempotent(request, partial(try_plan, plan.pk)) if is_worthwhile else replay()
        return reply or (_NOTHING if body.wait and was_refused(plan, body.step_id, began) else None)

    topic = topics.claims(agent.pk, plan.pk if plan else None)
    watched = [topic, topics.delegate(agent.name), topics.user(agent.pk)]
    reply = await long_polls.wait_in_queue((topic, which), look, watched, body.wait)
    if reply is None or reply is _NOTHING:
        if body.wait:
            await sync_to_async(authenticate_again)(request)
        return Status(204, None)
    return Status(
        reply.status, reply.body if "inputs" in reply.body else await sync_to_async(_whole)(request, reply.body)
    )


def _plan_to_claim_from(request: Request, plan_id: str | None) -> Plan | None:
    """An agent that a step is delegated to may name that step's plan, though it cannot see it."""
    agent = request.user
    if plan_id is None:
        return child_for(agent)
    plan = None if agent.acts_for else statements.fetch(Plan, plan_id=plan_id)
    if plan is None or (plan.owner_id != agent.pk and not _delegates_to(plan, agent.name)):
        plan = get_plan(request, plan_id)
        if plan.owner_id != agent.pk:
            raise PermissionDenied("Only the user who submitted a plan may claim its steps.")
    return plan


def _delegates_to(plan: Plan, name: str) -> bool:
    return any(name in graph_of(version).delegates for version in (plan.active_id, plan.proposal_id) if version)


def _token(attempt: Attempt) -> dict[str, str]:
    return {"token": token_for(attempt)} if attempt.delegate else {}


def _whole(request: Request, stored: dict[str, Any]) -> dict[str, Any]:
    """A stored claim with the parts that many claims share, and that are therefore not stored with each."""
    attempt = _own_attempt(request, stored["attempt_id"])
    plan, hashes = attempt.plan, attempt.preview["inputs"]
    outputs = dict(plan.artifacts.filter(step_id__in=hashes, hash__in=hashes.values()).values_list("hash", "output"))
    graph = graph_of(plan.versions.values_list("pk", flat=True).get(number=attempt.version))
    constraints = () if attempt.delegate else (*graph.document.constraints, *progress.added_constraints(plan))
    vault = StoredVault(plan.plan_id, plan.pk)
    return (
        dict(vault.unmasked(stored))
        | _token(attempt)
        | {
            "args": vault.opened(stored["args"]),
            "inputs": vault.unmasked({id: outputs[hash] for id, hash in hashes.items()}),
            "constraints": [rule.as_json() for rule in constraints],
        }
    )


# The call has been made by now, and a heartbeat or a result that a limit held back would put it in doubt.
@router.post("/attempts/{int:attempt_id}/heartbeat", response=answers(schemas.Heartbeat), auth=ANY_RATE)
def send_heartbeat(request: Request, attempt_id: int) -> dict[str, bool]:
    """Renew the lease. On `cancel`, stop if you can, and still report the result."""
    return {"cancel": heartbeat(_own_attempt(request, attempt_id))}


@router.post("/attempts/{int:attempt_id}/result", response=answers(schemas.Receipt), auth=ANY_RATE)
def report_result(request: Request, attempt_id: int, body: Result) -> dict[str, Any]:
    attempt = _own_attempt(request, attempt_id)
    finish(attempt, request.user, body)
    step_state, plan_state = states_around(attempt.step_id)
    return {"attempt_id": attempt.pk, "step_state": step_state, "plan_state": plan_state}


def _own_attempt(request: Request, attempt_id: int) -> Attempt:
    user = request.user
    attempt = statements.fetch(Attempt, id=attempt_id) if attempt_id < 2**63 else None
    if attempt and user.acts_for and not Plan.objects.filter(pk=attempt.plan_id, parent_attempt=user.acts_for).exists():
        attempt = None
    if (
        attempt
        and not attempt.by_worker
        and (attempt.delegate == user.name if attempt.delegate else attempt.agent_id == user.pk)
    ):
        return attempt
    if attempt and Attempt.objects.visible_to(user).filter(pk=attempt.pk).exists():
        raise PermissionDenied("Only whoever claimed an attempt may report on it.")
    raise Http404("There is no such attempt.")
