"""Which steps an agent could claim, read without a lock."""

from datetime import datetime

from django.db.models import Min, Q

from accounts.models import User
from ledger.db import statements
from plans.models import Gate, Plan, Step

_LOST = (Step.State.FAILED, Step.State.CANCELLED)


def wanted(step_id: str | None = None, tools: list[str] | None = None) -> Q:
    """The steps that an agent asks for. A call belongs to whoever asked about it, so it must be named."""
    named = Q(step_id=step_id) if step_id else Q(is_call=False)
    return Q(by_worker=False) & named & (Q() if tools is None else Q(tool__in=tools))


def for_whom(agent: User, plan: Plan) -> Q:
    """The plan's steps that are this agent's to claim."""
    return Q(delegate__in=["", agent.name]) if plan.owner_id == agent.pk else Q(delegate=agent.name)


def plans_with_work(agent: User, which: Q) -> list[int]:
    """The plans that have such a step ready for the agent, the one that has stood still longest first."""
    theirs = Q(plan__owner=agent, delegate="") | Q(delegate=agent.name)
    ready = Step.objects.startable().filter(which, theirs).values("plan")
    return list(ready.annotate(since=Min("plan__moved_at")).order_by("since").values_list("plan__pk", flat=True))


def has_ready_step(plan_pk: int, which: Q) -> bool:
    return statements.fetch(Step, which, plan=plan_pk, state=Step.State.READY, held=False) is not None


def states_around(step_pk: int) -> tuple[str, str]:
    """The step's state, and its plan's."""
    sql = "SELECT s.state, p.state FROM plans_step s JOIN plans_plan p ON p.id = s.plan_id WHERE s.id = %s"
    ((step_state, plan_state),) = statements.rows(sql, step_pk)
    return step_state, plan_state


def was_refused(plan: Plan, step_id: str | None, since: datetime) -> bool:
    """Whether to stop waiting for this step, or for any of the plan's. `plan` was read before `since`.

    Of the whole plan, only news counts: an agent that asks in a loop would otherwise never rest after one rejection.
    """
    if step_id and statements.fetch(Step, plan=plan.pk, step_id=step_id, state__in=_LOST, until=None):
        return True
    if not statements.fetch(Plan, ~Q(revision=plan.revision), id=plan.pk):
        return False
    lost = plan.steps.filter(state__in=_LOST, until=None, ended_at__gte=since)
    refused = plan.gates.filter(state__in=[Gate.State.REJECTED, Gate.State.EXPIRED], step=None, closed_at__gte=since)
    refused = refused.exclude(kind=Gate.Kind.ALLOWANCE)  # its calls can still be approved one by one
    return (not step_id and lost.exists()) or refused.exists()
