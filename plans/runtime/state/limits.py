"""How much one agent may have under way, so that it cannot bury the others."""

from accounts.models import User
from ledger.english import english
from plans.core.base.problems import InvalidDocument
from plans.core.evaluation.validation.totals import too_many_steps
from plans.core.policy.document import Policy
from plans.errors import Conflict
from plans.models import Gate, Plan
from plans.queries.lineage import steps_elsewhere
from plans.runtime.base.change import Change


def check_plan_limits(agent: User, policy: Policy) -> None:
    most = policy.limits.max_live_plans
    if Plan.objects.live().filter(owner=agent).count() >= most:
        message = english(
            "{agent} has {most:,} live plans, which is the most that the policy allows. Finish or cancel some."
        ).format(agent=agent.name, most=most)
        raise Conflict("too_many_live_plans", message)
    if Gate.objects.open().filter(plan__owner=agent).count() >= policy.limits.max_open_gates:
        raise Conflict("too_many_open_gates", _gates_message(agent, policy))


def too_many_gates(change: Change) -> str | None:
    """Why no further call of the plan's agent can be put to people, if none can."""
    is_full = change.open_gates_of_agent >= change.policy.limits.max_open_gates
    change.open_gates_of_agent += not is_full
    return _gates_message(change.plan.owner, change.policy) if is_full else None


def _gates_message(agent: User, policy: Policy) -> str:
    most = policy.limits.max_open_gates
    return english(
        "{agent} has {most:,} open gates, and the policy allows no more. People must decide some first."
    ).format(agent=agent.name, most=most)


def check_step_limit(change: Change, count: int) -> None:
    """Refuse to let the plan have this many, if its tree would then have too many."""
    if count + (elsewhere := steps_elsewhere(change.plan)) > change.policy.limits.max_steps:
        raise InvalidDocument(too_many_steps(count, change.policy, elsewhere))
