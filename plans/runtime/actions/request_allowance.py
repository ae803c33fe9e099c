"""Asking people to approve a bounded set of calls at once."""

from accounts.models import Role, User
from ledger.english import english
from plans.core.evaluation.allowance_terms import AllowanceRequest, Terms
from plans.errors import Conflict
from plans.models import Gate, Plan
from plans.runtime.base.retry import retrying
from plans.runtime.standing import holder_transaction
from plans.runtime.state import allowances
from plans.runtime.transaction import live_plan_transaction, plan_transaction


@retrying
def request_allowance(plan: Plan, user: User, request: AllowanceRequest) -> Gate:
    with live_plan_transaction(plan, user, english("ask for an allowance")) as change:
        terms = allowances.masked(change, Terms.parse(request.as_json()).in_project(change.plan.project))
        with holder_transaction(change, terms) as held:
            return allowances.ask_for(held, terms, change.plan)


@retrying
def request_renewal(gate: Gate, person: User) -> Gate:
    """Open a gate on a standing allowance's terms again. Once that is approved, it takes the place of the old one."""
    person.require(english("renew an allowance"), Role.REVIEWER)
    with plan_transaction(gate.plan_id, person) as change:
        change.plan.require_team(person, change.policy, english("renew its allowances"))
        old = allowances.at(change, gate) if change.plan.is_holder and not change.plan.purged_at else None
        if not (old and old.granted_at):
            raise Conflict("not_renewable", english("Only a standing allowance that was granted can be renewed."))
        with holder_transaction(change, old.terms) as held:
            return allowances.ask_for(held, old.terms)
