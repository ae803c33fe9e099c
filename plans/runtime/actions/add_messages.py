"""Adding to a plan's conversation. A call can bring its messages with it, in `request_call`."""

from collections.abc import Sequence

from django.core.exceptions import PermissionDenied

from accounts.models import Role, User
from ledger.english import english
from plans.core.plan.messages import NewMessage
from plans.errors import Conflict
from plans.models import Plan
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.conversation import act_on_behalf_of, store_messages
from plans.runtime.transaction import plan_transaction, require_plan_of_work


@retrying
def add_messages(plan: Plan, agent: User, messages: Sequence[NewMessage], on_behalf_of: str | None = None) -> int:
    """Returns how many the plan then has. One that has ended takes them too, such as the agent's last words."""
    agent.require(english("add messages"), Role.AGENT, Role.REVIEWER)
    if agent.pk != plan.owner_id:
        raise PermissionDenied(english("Only the plan's own agent may add to its conversation."))
    with plan_transaction(plan.pk, agent) as change:
        require_plan_of_work(change.plan)
        if change.plan.purged_at:
            raise Conflict("plan_purged", english("The plan has been purged, and takes no messages."))
        act_on_behalf_of(change, on_behalf_of)
        store_messages(change, messages, change.plan.version)
    return change.plan.message_count
