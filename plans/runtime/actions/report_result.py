"""A runner's word on its attempt: the result, or that it is still at work."""

from datetime import timedelta

from accounts.models import User
from ledger.english import english
from plans.core.plan.results import Result
from plans.errors import Conflict
from plans.models import Attempt
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.attempt_results import take_result
from plans.runtime.state.children import child_of
from plans.runtime.transaction import plan_transaction
from plans.storage.concealed_results import Prepared, prepared_if_large


def finish(attempt: Attempt, reporter: User | None, result: Result) -> None:
    _finish(attempt, reporter, result, prepared_if_large(attempt, result))


@retrying
def _finish(attempt: Attempt, reporter: User | None, result: Result, prepared: Prepared | None) -> None:
    with plan_transaction(attempt.plan_id, reporter) as change:
        attempt = change.get(Attempt, attempt.pk)
        if child := child_of(change, attempt):
            if attempt.state != Attempt.State.RUNNING or not result.cause:
                raise Conflict(
                    "child_exists",
                    english("The step's result is that of its child plan, '{child}'.").format(child=child),
                )
            result = result.model_copy(update={"cost": float(child.spent + child.reserved)})
            prepared = None
            change.concerns_children = True
        take_result(change, attempt, result, prepared)


@retrying
def heartbeat(attempt: Attempt) -> bool:
    """Renew the attempt's lease. Returns whether its runner should stop."""
    with plan_transaction(attempt.plan_id, urgent=True) as change:
        attempt = change.get(Attempt, attempt.pk)
        # A fenced attempt that still answers is still out there, and keeps its slots.
        if attempt.lease and attempt.due_at:
            change.update(attempt, due_at=min(attempt.timeout_at, change.now + timedelta(seconds=attempt.lease)))
        return attempt.state != Attempt.State.RUNNING
