"""Whom to wake for ready steps that had to wait for something outside their plan."""

from django.db import transaction

from ledger.db import outages
from plans.models.step import StepQuerySet
from plans.wakeups import topics
from plans.wakeups.bus import wake


def wake_claimers_of(steps: StepQuerySet) -> None:
    """The steps are read after the commit, so one that became ready meanwhile is found, or met no obstacle."""

    def find_and_wake() -> None:
        ready = steps.startable().values_list("by_worker", "delegate", "plan__owner", "plan__pk").distinct()
        with outages.tolerating():  # the change has been made, so no failure may reach its caller
            for by_worker, delegate, owner_pk, plan_pk in ready:
                if by_worker:
                    wake(topics.task(topics.RUN_STEPS, plan_pk))
                elif delegate:
                    wake(topics.delegate(delegate))
                else:
                    wake(topics.claims(owner_pk), topics.claims(owner_pk, plan_pk))

    transaction.on_commit(find_and_wake, robust=True)
