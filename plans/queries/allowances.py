"""Which allowances a plan's calls may draw on."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Q

from plans.core.evaluation import teams
from plans.core.evaluation.allowance_terms import Terms
from plans.core.policy.document import Policy
from plans.models import Allowance, Plan
from plans.models.plan import PlanQuerySet
from plans.storage.vault import StoredVault


def holders_of(agent_pks: Iterable[int]) -> PlanQuerySet:
    """The plans that hold these agents' standing allowances, and their requests for more."""
    return Plan.objects.filter(kind=Plan.Kind.HOLDER, ended_at=None, owner__in=agent_pks)


def holders_for(plan: Plan, agent_pks: Iterable[int], policy: Policy) -> PlanQuerySet:
    """Those that the plan's calls may draw on. A holder records each call, so its readers must be the plan's too."""
    public = teams.public_helpers(policy, plan.agents) if plan.parent_id else []
    return holders_of(agent_pks).exclude(owner__name__in=public) if public else holders_of(agent_pks)


def reaches(allowance: Allowance, plan: Plan) -> bool:
    """Of one that is the plan's, is from above it, or stands for one of its agents."""
    terms = allowance.terms
    return allowance.plan_id == plan.pk or terms.delegable or (terms.standing and not plan.parent_id)


def usable_terms(plan: Plan, policy: Policy, now: datetime) -> list[Terms]:
    """Of those that are in force and not used up, with their real values. Oldest first."""
    if not policy.has_allowances or not (plan.live_allowances or plan.parent_id or policy.has_standing_allowances):
        return []
    above = list(plan.above.values_list("pk", "owner")) if plan.parent_id else []
    holders = holders_for(plan, [plan.owner_id, *(owner for _, owner in above)], policy)
    held = Q(plan__in=[plan.pk, *(pk for pk, _ in above)]) | Q(plan__in=holders)
    found = Allowance.objects.filter(held, ending="").select_related("gate").order_by("pk")
    usable = (each for each in found if each.state == "granted" and not each.has_expired(now) and reaches(each, plan))
    return [each.terms.unmasked(StoredVault("", each.plan_id)) for each in usable]
