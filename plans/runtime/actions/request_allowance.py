"""Asking people to approve a bounded set of calls at once."""

from accounts.models import User
from plans.core.evaluation.allowance_terms import AllowanceRequest, Terms
from plans.models import Gate, Plan
from plans.runtime.base.retry import retrying
from plans.runtime.state import allowances
from plans.runtime.transaction import live_plan_transaction


@retrying
def request_allowance(plan: Plan, user: User, request: AllowanceRequest) -> Gate:
    with live_plan_transaction(plan, user, "ask for an allowance") as change:
        return allowances.ask_for(change, allowances.masked(change, Terms.parse(request.as_json())))
