"""Halting agents, and lifting halts. `by` is the person who asks, or None for the operator, who counts as an admin."""

from django.core.exceptions import PermissionDenied
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from accounts.models import Role, User
from ledger.append import RUNTIME, record
from ledger.db.transactions import lock, writing
from plans.errors import Conflict
from plans.models import Halt, Plan, Step
from plans.models.in_force import in_force
from plans.models.visibility import sees
from plans.queries.halts import why_cannot_lift_halt
from plans.wakeups import topics
from plans.wakeups.bus import wake
from plans.wakeups.ready_steps import wake_claimers_of

LONGEST_REASON = 500


def halt(by: User | None, agent: User | None, reason: str = "") -> Halt:
    """Halt one agent or, with none, all. A halt that stands stays as it is, unless an admin takes over a reviewer's."""
    _require_permission(by, agent, "halt")
    by_admin = by is None or by.is_admin
    with writing(urgent=True):
        lock("halts")
        stands = Halt.objects.filter(agent=agent).first()
        if stands is None or (by_admin and not stands.by_admin):
            reason = reason.strip() or (stands.reason if stands else "")
            terms = {"by": by, "by_admin": by_admin, "reason": reason, "created_at": timezone.now()}
            stands, _ = Halt.objects.update_or_create(agent=agent, defaults=terms)
            wake(topics.HALTS)
            record("halt.set", by.name if by else RUNTIME, agent=agent and agent.name, by_admin=by_admin, reason=reason)
    _wait_for_open_transactions(agent)
    return stands


def lift(by: User | None, agent: User | None) -> None:
    """Lift the halt on one agent or, with none, that on all. Neither lifts the other."""
    _require_permission(by, agent, "lift a halt on")
    with writing(urgent=True):
        lock("halts")
        stands = Halt.objects.filter(agent=agent).first()
        if stands is None:
            raise Conflict("not_halted", f"There is no halt on {agent.name if agent else 'every agent'} to lift.")
        if by and (cause := why_cannot_lift_halt(by, stands)):
            raise PermissionDenied(cause)
        stands.delete()
        wake(topics.HALTS)
        record("halt.lifted", by.name if by else RUNTIME, agent=agent and agent.name)
    wake_claimers_of(Step.objects.filter(plan__in=Plan.objects.under(agent)) if agent else Step.objects.all())


def _require_permission(by: User | None, agent: User | None, verb: str) -> None:
    if by is None:
        return
    if agent is None:
        by.require(f"{verb} every agent")
        return
    by.require(f"{verb} an agent", Role.REVIEWER)
    if not sees(by, [agent.name], in_force().policy):
        raise PermissionDenied(f"You may not {verb} an agent whose plans you cannot see.")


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
