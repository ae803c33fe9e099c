"""Withdrawing the calls for which nobody will come back."""

from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from accounts.models import User
from ledger.english import english
from plans.models import Call, Step
from plans.queries.call_status import CallAnswer
from plans.runtime.actions.request_call import stop_listening, withdraw_in_change
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.transaction import plan_transaction

ABANDONED_AFTER = timedelta(days=1)

# A call at a gate is kept for a retry to pick up, and ends when its gate or its approval expires.
_WITHOUT_GATE = Q(
    step__state__in=[Step.State.PENDING, Step.State.READY],
    step__gate=None,
    step__by_worker=False,
    step__looking_up=False,
)


@retrying
def give_up(answer: CallAnswer) -> None:
    """The asker stops waiting, and will not ask with this id again."""
    stop_listening(answer.plan_pk, answer.call_pk)
    if answer.step and answer.step.gate_id is None:
        with plan_transaction(answer.plan_pk) as change:
            withdraw_given_up(change, change.now)


def withdraw_given_up(change: Change, before: datetime) -> None:
    for call in change.rows(Call.objects.filter(_WITHOUT_GATE, plan=change.plan, awaited_until__lte=before)):
        withdraw_in_change(change, call, english("It could not start, and its asker stopped waiting."))


def withdraw_abandoned_calls() -> None:
    """A timer, for askers that may come back with the same id, and have not."""
    before = timezone.now() - ABANDONED_AFTER
    abandoned = Call.objects.filter(_WITHOUT_GATE, awaited_until__lte=before)
    for plan_pk in set(abandoned.values_list("plan__pk", flat=True)):
        _withdraw_abandoned(plan_pk, before)


@retrying
def withdraw_superseded_calls(plan_pk: int, agent: User, tool: str, note: str, *, by: int) -> None:
    """The call `by` stays, and so does any whose asker is still listening."""
    with plan_transaction(plan_pk, agent) as change:
        waiting = Call.objects.filter(plan=change.plan, step__tool=tool, step__state__in=Step.UNCLAIMED)
        for call in change.rows(waiting.filter(awaited_until__lte=change.now).exclude(pk=by)):
            withdraw_in_change(change, call, note)


@retrying
def _withdraw_abandoned(plan_pk: int, before: datetime) -> None:
    with plan_transaction(plan_pk) as change:
        withdraw_given_up(change, before)
