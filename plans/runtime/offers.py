"""Telling workers and agents of ready steps that had to wait for something outside their plan."""

from plans import waiters
from plans.models.step import StepQuerySet
from plans.runtime.nudges import RUN_STEPS, nudge


def offer(steps: StepQuerySet) -> None:
    for by_worker, owner_pk, plan_pk in (
        steps.startable().values_list("by_worker", "plan__owner", "plan__pk").distinct()
    ):
        if by_worker:
            nudge(RUN_STEPS, plan_pk)
        else:
            waiters.announce([waiters.claims_topic(owner_pk), waiters.claims_topic(owner_pk, plan_pk)])
