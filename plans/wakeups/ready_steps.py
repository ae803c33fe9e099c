"""Telling workers and agents of ready steps that had to wait for something outside their plan."""

from django.db import transaction

from ledger.db import outages
from plans.models.step import StepQuerySet
from plans.wakeups import long_polls
from plans.wakeups.task_queue import RUN_STEPS, nudge


def offer(steps: StepQuerySet) -> None:
    ready = steps.startable().values_list("by_worker", "delegate", "plan__owner", "plan__pk").distinct()
    for by_worker, delegate, owner_pk, plan_pk in ready:
        if by_worker:
            nudge(RUN_STEPS, plan_pk)
        elif delegate:
            long_polls.announce([long_polls.delegate_topic(delegate)])
        else:
            long_polls.announce([long_polls.claims_topic(owner_pk), long_polls.claims_topic(owner_pk, plan_pk)])


def wake_claimers_of(steps: StepQuerySet) -> None:
    """The change has been made by then, so no failure here may reach its caller."""

    def offering() -> None:
        with outages.tolerating():
            offer(steps)

    transaction.on_commit(offering, robust=True)
