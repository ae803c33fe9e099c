"""What a user's page says of the plans that they submit: their grant, their plans and their recent calls."""

from typing import Any

from accounts.models import User
from plans.core.evaluation.call_summary import call_in_words
from plans.models import Attempt, Plan
from plans.models.in_force import in_force

MOST_LISTED = 10


def work_of(agent: User, reader: User) -> dict[str, Any] | None:
    """None for a person who has submitted nothing, and whom the policy does not list."""
    policy, name = in_force().policy, agent.name
    plans = Plan.objects.visible_to(reader).of_work().filter(owner=agent)
    if not ((count := plans.count()) or agent.is_agent or name in policy.agents):
        return None
    calls = Attempt.objects.visible_to(reader).filter(agent=agent).select_related("plan").order_by("-pk")
    grant = policy.grant(name)
    return {
        "grant": grant,
        "tools": [key for key, tool in policy.tools.items() if grant is None or set(tool.capabilities) <= set(grant)],
        "review": policy.review_for(name),
        "seen_by": policy.seen_by(name),
        "delegates": policy.delegates_of(name),
        "is_delegated_only": policy.is_delegated_only(name),
        "rules": [rule.id for rule in policy.rules if name in rule.agent],
        "plans": list(plans.select_related("paused_by").order_by("-pk")[:MOST_LISTED]),
        "plan_count": count,
        "calls": [(call, call_in_words(policy, call.preview)) for call in calls[:MOST_LISTED]],
    }
