"""Asking about one call: it is added to its run as a step, evaluated, and claimed for the asker if it may start."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, NamedTuple

from django.db.models import Q
from django.http import Http404
from django.utils import timezone
from pydantic import AfterValidator, Field

from accounts.models import Role, User
from ledger.canonical import canonical, sha256
from ledger.db import statements
from ledger.db.transactions import lock, writing
from ledger.english import english
from plans.core.base.base_schema import BaseSchema, Id, Many, Name, Timeout
from plans.core.evaluation import binding, secret_refs
from plans.core.evaluation.request import ANY_STEP
from plans.core.plan.diff import Diff
from plans.core.plan.document import Document, StepSpec, addressable
from plans.core.plan.graph import Graph
from plans.core.plan.messages import NewMessage, OnBehalfOf
from plans.core.plan.patch import Operation, Proposal
from plans.core.policy.document import Policy
from plans.errors import Conflict
from plans.models import Attempt, Call, Gate, Plan, Step, Version
from plans.models.in_force import in_force
from plans.queries import progress
from plans.queries.call_status import CallAnswer
from plans.queries.lineage import child_for
from plans.queries.reasons import plan_ended_error
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.new_plans import lock_tree_for, new_plan_transaction
from plans.runtime.outcomes import context
from plans.runtime.outcomes.call_answer import answer_to
from plans.runtime.outcomes.conversation import act_on_behalf_of, store_messages
from plans.runtime.outcomes.publish import MOST_KEPT_LISTED
from plans.runtime.outcomes.versions import Candidate, store_version
from plans.runtime.scheduling.advance import advance
from plans.runtime.scheduling.claim import claim_next
from plans.runtime.state import failures, gates
from plans.runtime.state.limits import check_step_limit
from plans.runtime.transaction import plan_transaction
from plans.storage import vault
from plans.storage.graphs import excerpt_of

CallId = Annotated[str, Field(min_length=1, description="Any text. It is unique in its run, or else for its agent.")]


class CallRequest(BaseSchema):
    # If so, it also takes over a call that has no gate, and hears why people refused one after its asker gave up.
    retries_with_new_id: ClassVar[bool] = False
    is_held_to_max_parallel: ClassVar[bool] = True

    tool: Name
    args: dict[str, Any] = {}
    call_id: CallId
    plan_id: Annotated[Id, AfterValidator(addressable)] | None = None
    goal: str | None = None
    why: str | None = None
    timeout: Timeout | None = None
    lease: Timeout | None = None
    take_over: bool = Field(False, description="With no `plan_id`: take over the same call, if its asker has given up.")
    messages: Many[NewMessage] = []
    on_behalf_of: OnBehalfOf | None = None

    @property
    def plan_kind(self) -> Plan.Kind:
        return Plan.Kind.RUN if self.plan_id else Plan.Kind.CALL

    @property
    def budget(self) -> dict[str, Any]:
        return {"timeout": self.timeout}

    @property
    def metadata(self) -> dict[str, Any]:
        return {"call_id": self.call_id[:200]}

    @property
    def workspace(self) -> dict[str, Any]:
        """Where the call is made, but for the project, which is the run's."""
        return {}

    @property
    def project(self) -> str | None:
        """For a run that has none yet."""
        return None

    def fingerprints(self, policy: Policy) -> list[str]:
        call = [self.tool, binding.by_value(self.args), *filter(None, [self.workspace])]
        return vault.fingerprints(policy, canonical(call).encode())


class LookedUp(NamedTuple):
    step: Step
    policy_number: int
    found: context.Found | failures.StepFailure


@retrying
def request_call(
    agent: User, request: CallRequest, waits_until: datetime | None = None, looked_up: LookedUp | None = None
) -> CallAnswer:
    """`waits_until` is how long the asker will go on listening. Until then no other id takes the call over."""
    agent.require(english("ask about calls"), Role.AGENT, Role.REVIEWER)
    key, request = sha256(request.call_id), _in_child_run(agent, request) if agent.acts_for else request
    with run_transaction(agent, request, key) as change:
        if looked_up and looked_up.step.plan_id == change.plan.pk:
            context.complete_preview(change, *looked_up)
        version = change.plan.version
        call, asked = known_call(change, key), request.fingerprints(change.policy)
        if call is None:
            _require_open(change.plan)
            change.plan.kind = request.plan_kind  # an open plan takes calls too
            alone_for = None if request.plan_id else agent.pk
            call = Call(plan_id=change.plan.pk, key=key, asked=asked[0], alone_for_id=alone_for)
            call.is_asked_once = request.retries_with_new_id
            change.add(call)
        elif call.asked not in asked:
            raise Conflict(
                "call_id_reused", english("This call_id was first asked with another tool or other arguments.")
            )
        act_on_behalf_of(change, request.on_behalf_of)
        if (
            call.step_id is None
            and not (call.is_withdrawn or _take_over(change, call, request))
            and can_add(change.plan)
        ):
            change.update(call, step_id=add_step(change, request, key).pk)
        elif request.messages:
            _concealed_args(change, request)  # so that the vault knows the call's secrets, which a message may hold
        store_messages(change, request.messages, version)
        advance(change)
        step = change.get(Step, call.step_id) if call.step_id else None
        is_for_asker = step and step.state == Step.State.READY and not step.by_worker
        is_limited = request.is_held_to_max_parallel
        claim = claim_next(change, Q(id=call.step_id), request.lease, is_limited=is_limited) if is_for_asker else None
        answer = answer_to(change, call, _step_id(request, key), claim)
        listening = max(filter(None, [call.awaited_until, waits_until]), default=change.now)
        change.update(call, awaited_until=listening if answer.state == "waiting" else None)
    return answer


def look_up_for(answer: CallAnswer) -> LookedUp | None:
    """What a call waits for, if all of that is stored, so that its asker need not wait for a worker. Hold no lock."""
    if not ((step := answer.step) and step.looking_up):
        return None
    current = in_force()
    if current.policy.runs_lookups(step.preview["tool"]):
        return None
    return LookedUp(step, current.number, context.find(current.policy, step))


@retrying
def withdraw(agent: User, plan: Plan, call_id: str) -> CallAnswer:
    """Take back a call that has not been made. Of any other, this only says how it stands."""
    with plan_transaction(plan.pk, agent) as change:
        call = known_call(change, sha256(call_id))
        if call is None:
            raise Http404("The run has no call with that call_id.")
        withdraw_in_change(change, call, english("{agent} withdrew the call.").format(agent=agent.name))
        return answer_to(change, call, "")


def withdraw_in_change(change: Change, call: Call, note: str) -> None:
    step = change.get(Step, call.step_id) if call.step_id else None
    if step is None:
        change.update(call, is_withdrawn=True)
    elif not step.has_ended and step.state not in (Step.State.RUNNING, Step.State.IN_DOUBT):
        gates.void_gates(change, step.gates.open().exclude(kind__in=Gate.ABOUT_THE_PAST), note)
        failures.fail(change, step, failures.StepFailure("withdrawn", note))
    change.update(call, awaited_until=None)


@retrying
def start_run(agent: User, plan_id: str, goal: str, project: str | None = None) -> None:
    """Make a run before its first call, unless it exists."""
    with writing():
        lock(f"plan:{plan_id}")
        if not Plan.objects.filter(plan_id=plan_id).exists():
            with _new_run_transaction(agent, plan_id, goal, Plan.Kind.RUN) as change:
                change.plan.project = project


def stop_listening(plan_pk: int, call_pk: int) -> None:
    """The asker hung up before its wait was over."""
    with plan_transaction(plan_pk) as change:
        if (call := change.get(Call, call_pk)).awaited_until:
            change.update(call, awaited_until=change.now - timedelta(microseconds=1))


def _in_child_run(agent: User, request: CallRequest) -> CallRequest:
    """All the calls of a sub-agent are one run. Its id comes from the attempt, so first calls that race agree on it."""
    if child := child_for(agent):
        return request.model_copy(update={"plan_id": request.plan_id or child.plan_id})
    attempt = Attempt.objects.get(pk=agent.acts_for or 0)
    plan_id = request.plan_id or f"run-{sha256(f'{attempt.pk} {attempt.started_at}')[:12]}"
    return request.model_copy(update={"plan_id": plan_id, "goal": request.goal or attempt.preview["objective"]})


@contextmanager
def run_transaction(agent: User, request: CallRequest, key: str) -> Iterator[Change]:
    """A run is made on first use. A call that names none gets one of its own."""
    if plan_pk := _run_of(agent, request, key):
        with plan_transaction(plan_pk, agent) as change:
            if request.plan_id or known_call(change, key):  # or else it was taken over just now
                yield change
                return
    with writing():
        lock(f"plan:{request.plan_id}" if request.plan_id else f"call:{agent.pk}:{key}")
        plan_pk = _run_of(agent, request, key)
        if plan_pk is None and request.take_over and request.plan_id is None:
            plan_pk = _take_over_lone(agent, request, key)
        goal = (request.goal or "").strip() or (
            english("Calls by {agent}").format(agent=agent.name) if request.plan_id else request.tool
        )
        plan_id = request.plan_id or f"call-{secrets.token_hex(6)}"
        with (
            plan_transaction(plan_pk, agent)
            if plan_pk
            else _new_run_transaction(agent, plan_id, goal, request.plan_kind) as change
        ):
            yield change


@contextmanager
def _new_run_transaction(agent: User, plan_id: str, goal: str, kind: Plan.Kind) -> Iterator[Change]:
    masks = vault.StoredVault(plan_id)
    graph = Graph(Document(plan_id=plan_id, goal=masks.conceal_text(goal), open=True, steps=[]))
    lock_tree_for(agent)
    with new_plan_transaction(agent, graph.document, in_force().policy, kind) as change:
        change.vault.arrived |= masks.arrived
        # It holds no step, and each call that review would have seen waits at its own gate.
        store_version(change, Candidate.first(graph, change.policy), skip_review=True)
        yield change


def _run_of(agent: User, request: CallRequest, key: str) -> int | None:
    if request.plan_id is None:
        call = statements.fetch(Call, alone_for=agent.pk, key=key)
        return call.plan_id if call else None
    plan = statements.fetch(Plan, plan_id=request.plan_id)
    if plan and (plan.owner_id != agent.pk or agent.acts_for not in (None, plan.parent_attempt_id)):
        raise Conflict(
            "plan_id_taken",
            english("The id '{plan_id}' is taken. Name your run otherwise.").format(plan_id=request.plan_id),
        )
    return plan.pk if plan else None


def known_call(change: Change, key: str) -> Call | None:
    if change.plan.purged_at:
        raise Conflict(
            "plan_purged", english("The run has been purged, so nothing is known of its calls, and none is made.")
        )
    return next(iter(change.select(Call, Q(plan=change.plan.pk, key=key))), None)


def _require_open(plan: Plan) -> None:
    if plan.has_ended:
        raise plan_ended_error(plan, english("Start another run."))
    version_id = plan.active_id or plan.versions.values_list("pk", flat=True).latest("number")
    if plan.closed or not excerpt_of(version_id).document.open:
        raise Conflict("plan_not_open", english("The plan is not open, so it takes no calls. Start another run."))


def can_add(plan: Plan) -> bool:
    """A version in review knows nothing of the call, and would drop it."""
    return progress.is_open(plan) and not (plan.proposal_id or plan.has_ended)


def _take_over(change: Change, call: Call, request: CallRequest) -> bool:
    """Give the call the step of the same call whose asker last heard `waiting`, and is not listening any more."""
    given_up = Q(plan=change.plan.pk, asked=call.asked, awaited_until__lte=change.now, step__isnull=False)
    for other in change.select(Call, given_up, ["id"]):
        step = change.get(Step, other.step_id)
        is_refused = (step.failure or {}).get("code") in ("rejected", "revoked")
        is_unheard = request.retries_with_new_id and (
            is_refused or step.state in (Step.State.PENDING, Step.State.READY)
        )
        needed_people = step.gate_id or step.allowance_id
        if is_unheard or (needed_people and step.state not in (Step.State.FAILED, Step.State.CANCELLED)):
            change.update(other, step_id=None, awaited_until=None)  # should it come back, it is asked afresh
            change.stored.send()  # a step answers to one id
            change.update(call, step_id=step.pk)
            return True
    return False


def _take_over_lone(agent: User, request: CallRequest, key: str) -> int | None:
    """Give the id to the same call outside any run, and return its plan. Its first asker becomes a stranger to it."""
    given_up = Q(asked__in=request.fingerprints(in_force().policy), awaited_until__lte=timezone.now())
    live = Plan.objects.live().filter(owner=agent, kind=Plan.Kind.CALL)
    for plan_pk in Call.objects.filter(given_up, plan__in=live).order_by("pk").values_list("plan__pk", flat=True):
        with plan_transaction(plan_pk, agent) as change:
            for call in change.rows(Call.objects.filter(given_up, plan=plan_pk)):
                if not change.plan.has_ended:
                    change.update(call, key=key)
                    return plan_pk
    return None


def add_step(change: Change, request: CallRequest, key: str) -> Step:
    """Publish an addition. Nothing here reads the run's other steps, so a late call costs what an early one does."""
    plan, base, step_id = change.plan, change.excerpt(), _step_id(request, key)
    check_step_limit(change, base.size + 1)
    if change.select(Step, Q(plan=plan.pk, step_id=step_id), limit=1):
        step_id += f"-{secrets.token_hex(3)}"
    args = _concealed_args(change, request)
    why = request.why and change.vault.conceal_text(request.why)
    fields = {
        "id": step_id,
        "tool": request.tool,
        "args": args,
        "literal_args": True,
        "objective": why,
        "on_failure": "continue" if request.plan_id else "abort",
        "budget": request.budget,
        "metadata": request.metadata,
    }
    spec = StepSpec.parse(fields)
    why = (why or "").strip() or english("A call of {tool}.").format(tool=request.tool)
    proposal = Proposal.model_construct(
        base_version=plan.version or 0, why=why[:500], patch=[Operation.model_construct(op="insert", step=spec)]
    )
    kept = list(change.graph.nodes) if base.size <= MOST_KEPT_LISTED else []
    diff, cost = Diff(added=[step_id], kept=kept), change.policy.reservation(spec.tool, spec)
    candidate = Candidate(base.with_step(spec), diff, [], Version.Kind.ADDITION, cost)
    store_version(change, candidate, proposal, skip_review=True)
    step = change.steps([step_id])[step_id]
    change.update(step, is_call=True, workspace=_workspace(plan, request))
    change.holds_changed |= bool(plan.open_triggers)
    if request.plan_id is None:
        plan.closed = True
        change.record("plan.closed", asked=True, reason=english("It is one call."))
    return step


def preview_without_step(change: Change, request: CallRequest, key: str) -> dict[str, Any]:
    """Of a call for which the run has no room."""
    plan, args = change.plan, _concealed_args(change, request)
    return binding.preview_of(
        plan.plan_id, _step_id(request, key), ANY_STEP, request.tool, args, {}, _workspace(plan, request)
    )


def _concealed_args(change: Change, request: CallRequest) -> dict[str, Any]:
    args, policy = request.args, change.policy
    # A misspelt tool is refused, and stays on the record. Its arguments may be another tool's secrets.
    for tool in [policy.tool(request.tool)] if policy.knows(request.tool) else policy.tools.values():
        args = secret_refs.with_handles(tool, args, change.vault)
    return secret_refs.masked_args(policy.tool(request.tool), args, change.vault)


def _workspace(plan: Plan, request: CallRequest) -> dict[str, Any] | None:
    """The run's first folder is its project from then on."""
    if plan.project is None:
        plan.project = request.project
    return request.workspace | ({"project": plan.project} if plan.project else {}) if request.workspace else None


def _step_id(request: CallRequest, key: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', request.tool)[:40].strip('-') or 'call'}-{key[:6]}"
