"""Claim: the one door through which a call leaves, for workers and agents alike."""

from django.db.models import Q

from accounts.models import User
from plans.queries import reasons
from plans.queries.claimable import for_whom
from plans.runtime.base.retry import retrying
from plans.runtime.scheduling.claim import Claim, claim_next
from plans.runtime.transaction import plan_transaction


@retrying
def claim(plan_pk: int, agent: User | None, which: Q, lease: float | None = None) -> Claim | None:
    with plan_transaction(plan_pk, agent) as change:
        if agent and agent.pk != change.plan.owner_id and reasons.why_stopped(change.plan, agent):
            return None
        return claim_next(change, which & for_whom(agent, change.plan) if agent else which, lease)
