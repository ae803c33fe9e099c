"""Halting agents, and lifting halts. `by` is the person who asks, or None for the operator, who counts as an admin."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from accounts.models import Role, User
from ledger.append import RUNTIME, record
from ledger.db.transactions import lock, writing
from ledger.english import english
from plans.errors import Conflict
from plans.models import Halt, Plan, Step
from plans.models.in_force import in_force
from plans.models.step import StepQuerySet
from plans.models.visibility import sees
from plans.queries.halts import active_halts, leads_of, sees_work_for, why_cannot_lift_halt
from plans.wakeups import topics
from plans.wakeups.bus import wake
from plans.wakeups.ready_steps import wake_claimers_of

# The action on every agent, the action on one, and the refusal of an outsider.
_HALT = (
    english("halt every agent"),
    english("halt an agent"),
    english("You may not halt an agent whose plans you cannot see."),
)
_LIFT = (
    english("lift a halt on every agent"),
    english("lift a halt on an agent"),
    english("You may not lift a halt on an agent whose plans you cannot see."),
)
LONGEST_REASON = 500


def halt(by: User | None, agent: User | None, reason: str = "") -> Halt:
    """Halt one agent or, with none, all. A halt that stands stays as it is, unless an admin takes over a reviewer's.

    Where the agent also works for teams that the person is not on, the halt stops only the work that they can see.
    """
    _require_permission(by, agent, _HALT)
    with writing(urgent=True):
        lock("halts")
        halts = [_set(by, agent, lead, reason.strip()) for lead in _scope(by, agent)]
    _wait_for_open_transactions(agent)
    return halts[0]


def lift(by: User | None, agent: User | None) -> None:
    """Lift the halts on one agent or, with none, that on all. Neither lifts the other."""
    _require_permission(by, agent, _LIFT)
    with writing(urgent=True):
        lock("halts")
        causes = {each: by and why_cannot_lift_halt(by, each) for each in active_halts(by).filter(agent=agent)}
        if not causes:
            raise Conflict(
                "not_halted",
                (
                    english("There is no halt on {agent} to lift.").format(agent=agent.name)
                    if agent
                    else english("There is no halt on every agent to lift.")
                ),
            )
        if all(causes.values()):
            raise PermissionDenied(next(iter(causes.values())))
        for each in (each for each, cause in causes.items() if not cause):
            record("halt.lifted", by.name if by else RUNTIME, **_named(agent, each.lead))
            each.delete()
        wake(topics.HALTS)
    wake_claimers_of(Step.objects.all() if agent is None else _steps_stopped_with(agent))


def _steps_stopped_with(agent: User) -> StepQuerySet:
    return Step.objects.filter(Q(plan__in=Plan.objects.under(agent)) | Q(delegate=agent.name))


def _scope(by: User | None, agent: User | None) -> Sequence[User | None]:
    """The leads whose trees the halt stops. None stands for all."""
    if by is None or agent is None:
        return [None]
    policy = in_force().policy
    leads = leads_of(agent, policy)
    seen = [lead for lead in leads if sees_work_for(by, agent, lead, policy)]
    return [None] if seen == leads else seen


def _set(by: User | None, agent: User | None, lead: User | None, reason: str) -> Halt:
    by_admin = by is None or by.is_admin
    stands = Halt.objects.filter(agent=agent, lead=lead).first()
    if stands is None or (by_admin and not stands.by_admin):
        reason = reason or (stands.reason if stands else "")
        terms = {"by": by, "by_admin": by_admin, "reason": reason, "created_at": timezone.now()}
        stands, _ = Halt.objects.update_or_create(agent=agent, lead=lead, defaults=terms)
        wake(topics.HALTS)
        record("halt.set", by.name if by else RUNTIME, **_named(agent, lead), by_admin=by_admin, reason=reason)
    return stands


def _named(agent: User | None, lead: User | None) -> dict[str, Any]:
    return {"agent": agent and agent.name} | ({"lead": lead.name} if lead else {})


def _require_permission(by: User | None, agent: User | None, words: tuple[str, str, str]) -> None:
    if by is None:
        return
    if agent is None:
        by.require(words[0])
        return
    by.require(words[1], Role.REVIEWER)
    if not sees(by, [agent.name], in_force().policy):
        raise PermissionDenied(words[2])


def _wait_for_open_transactions(agent: User | None) -> None:
    """A change that began before the halt has not read it, and may yet claim a call. On SQLite there is none."""
    if connection.vendor != "postgresql":
        return
    undoing = Step.objects.filter(state__in=Step.UNCLAIMED, undoes__isnull=False).values("plan")
    plans = (Plan.objects.under(agent) if agent else Plan.objects).filter(Q(ended_at=None) | Q(pk__in=undoing))
    pks = plans.values_list("pk", flat=True)
    with writing():
        busy = set(pks) - set(pks.select_for_update(no_key=True, skip_locked=True))
    for pk in busy:
        with writing():
            list(pks.filter(pk=pk).select_for_update(no_key=True))
