"""Giving each piece of feedback to one answer. That answer has it again whenever it is repeated."""

import secrets

from django.db.models import Q

from ledger.db.transactions import writing
from plans.models import Attempt, Feedback, Step
from plans.queries.call_status import CallAnswer
from plans.runtime.base.retry import retrying


def for_call(answer: CallAnswer) -> list[Feedback]:
    return _take(answer.plan_pk, f"call {answer.call_pk}", Q()) if answer.has_feedback else []


def for_claim(attempt: Attempt) -> list[Feedback]:
    """A comment on another step is kept for that step's claim. A delegate hears only of its own step."""
    to_claim = Step.objects.current().filter(plan=attempt.plan_id, by_worker=False)
    to_claim = to_claim.filter(state__in=[Step.State.PENDING, *Step.UNCLAIMED])
    own = Q(step_id=attempt.step_name)
    which = own if attempt.delegate else own | ~Q(step_id__in=to_claim.values("step_id"))
    return _take(attempt.plan_id, f"attempt {attempt.pk}", which)


def for_hook(plan_pk: int, only_step: str | None = None) -> list[Feedback]:
    """No answer to a hook is ever asked for again."""
    return _take(plan_pk, f"hook {secrets.token_hex(12)}", Q() if only_step is None else Q(step_id=only_step))


@retrying
def _take(plan_pk: int, answer: str, which: Q) -> list[Feedback]:
    # A cancel's reason is in the message of each refusal that follows it.
    rows = Feedback.objects.filter(plan=plan_pk).exclude(kind=Feedback.Kind.CANCEL)
    untold = rows.filter(which, told_in="")
    if untold.exists():
        with writing():
            untold.update(told_in=answer)
    return list(rows.filter(told_in=answer).select_related("author"))
