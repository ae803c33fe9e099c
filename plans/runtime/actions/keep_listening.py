"""Keeping on record that askers still listen for their calls, which needs no change to their plans."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Q
from django.utils import timezone

from accounts.models import User
from ledger.canonical import sha256
from ledger.db.statements import Statement, rows, send, table
from ledger.db.transactions import writing
from plans.models import Call, Plan, Step
from plans.models.in_force import LATEST, stored
from plans.queries.call_status import WaitingCall
from plans.runtime.actions.request_call import CallRequest
from plans.runtime.base.retry import retrying

# A record that is closer to its end is not extended, since its asker may be hanging up at this moment.
_LEAST_LEFT = timedelta(seconds=1)

_AT_GATE = (
    "SELECT p.id, c.id, s.step_id, s.id, c.asked, p.on_behalf_of, "  # noqa: S608
    f"p.policy_version, {LATEST.format('hash')} "
    "FROM plans_call c JOIN plans_plan p ON p.id = c.plan_id JOIN plans_step s ON s.id = c.step_id "
    "WHERE p.owner_id = %s AND c.key = %s AND s.state = %s "
    f"AND p.policy_version = COALESCE({LATEST.format('number')}, 0)"
)


@retrying
def listen_again(agent: User, request: CallRequest, until: datetime) -> WaitingCall | None:
    """Renew a poll about a call that waits at a gate. None if the request may do more, and is for `request_call`."""
    if request.messages or agent.acts_for or not agent.may_run_plans:
        return None
    key, state = sha256(request.call_id), Step.State.WAITING_APPROVAL.value
    run, name = ("p.plan_id", request.plan_id) if request.plan_id else ("c.alone_for_id", agent.pk)
    if not (found := rows(f"{_AT_GATE} AND {run} = %s", agent.pk, key, state, name)):
        return None
    plan_pk, call_pk, step_id, step_pk, asked, person, *policy = found[0]
    if asked not in request.fingerprints(stored(*policy).policy) or request.on_behalf_of not in (None, person):
        return None
    own = Q(id=call_pk, key=key, step=step_pk, awaited_until__lte=until)  # unless another id has just taken it over
    renewal = table(Call).update(own, {"awaited_until": until})
    lock = Statement(f"SELECT id FROM plans_plan WHERE id = %s{table(Plan).locking}", [plan_pk])  # noqa: S608
    with writing():
        _, renewed = send(connections[DEFAULT_DB_ALIAS], [lock, renewal._replace(sql=f"{renewal.sql} RETURNING id")])
    return WaitingCall(plan_pk, call_pk, step_id, state) if renewed else None


def extend_listening(call_pks: Collection[int], by: timedelta) -> set[int]:
    """For all of a server's askers at once. Returns the calls that it extended, which are still at their gates."""
    with writing():
        now = timezone.now()
        calls = Call.objects.filter(
            pk__in=call_pks, awaited_until__gt=now + _LEAST_LEFT, step__state=Step.State.WAITING_APPROVAL
        )
        # It waits for no row, so it needs no place in the order of locks.
        pks = set(calls.select_for_update(of=["self"], skip_locked=True, no_key=True).values_list("pk", flat=True))
        Call.objects.filter(pk__in=pks, awaited_until__lt=now + by).update(awaited_until=now + by)
    return pks
