"""Whose approvals count at a gate. `runtime.state.count_approvals` acts on it."""

from collections.abc import Collection, Iterable
from datetime import datetime

from django.utils import timezone

from accounts.models import User
from plans.core.evaluation import quorum
from plans.core.evaluation.quorum import Approver, Requirement
from plans.core.policy.document import Policy
from plans.models import Decision, Gate, Plan


def qualifies(person: User, gate: Gate, policy: Policy) -> bool:
    """Whether this person's word counts at the gate, groups aside."""
    return person.is_reviewer and (policy.self_approval == "allow" or person.pk not in gate.authors)


def groups_in(plan: Plan, person: User, policy: Policy) -> Collection[str]:
    """The person, as the requirements of this plan's gates count them."""
    return person.groups if plan.has_on_team(person, policy) else quorum.Guest(person.groups)


def as_approver(plan: Plan, person: User, policy: Policy, requirements: Collection[Requirement]) -> Approver:
    """The person, were they to approve in the best way that they have."""
    lacks_key = quorum.auth_methods(requirements) == {"passkey"} and not person.has_confirmed_passkey
    return Approver(groups_in(plan, person, policy), "page" if lacks_key else None)


def approvers(
    gate: Gate, decisions: Iterable[Decision], policy: Policy, plan: Plan | None = None
) -> dict[User, Approver]:
    """Those who approved, still qualify, and did so in a way that counts at the gate."""
    auth_methods = frozenset[str]().union(*(requirement.auth_methods for requirement in gate.requirements))
    return {
        made.person: Approver(groups_in(plan or gate.plan, made.person, policy), made.auth_method)
        for made in decisions
        if made.decision == Decision.Choice.APPROVE
        and qualifies(made.person, gate, policy)
        and quorum.is_among(made.auth_method, auth_methods)
    }


def lapsed_approvals(gate: Gate, policy: Policy, decisions: Iterable[Decision] | None = None) -> list[Decision]:
    """The approvals that have lost the role, the group or the way that made them count."""
    decisions = gate.decisions.all() if decisions is None else decisions
    if not gate.is_counted:
        return [made for made in decisions if made.lapsed]
    people, now = approvers(gate, decisions, policy), timezone.now()
    return [made for made in decisions if not counts(people.get(made.person), gate, now)]


def counts(approver: Approver | None, gate: Gate, now: datetime) -> bool:
    """Whether they count toward any of the gate's requirements."""
    return bool(approver and any(required.count([approver], gate.age(now)) for required in gate.requirements))
