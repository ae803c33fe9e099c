"""Who may decide at a gate."""

from datetime import datetime
from typing import Any

from accounts.models import User
from ledger import assertions
from ledger.assertions import Statement
from ledger.english import english
from plans.core.base import formatting
from plans.core.evaluation import quorum
from plans.core.evaluation.quorum import Requirement
from plans.core.policy.document import Policy
from plans.models import Decision, Gate, Plan, Trigger, Version
from plans.queries.approvers import groups_in, qualifies


def why_cannot_decide(person: User, gate: Gate, policy: Policy, now: datetime, active_writer: int | None) -> str | None:
    """Why the person may not decide, or None if they may. `active_writer` wrote the plan's active version."""
    if not person.is_reviewer:
        return (
            english("An agent never decides.")
            if person.is_agent
            else english("The role '{role!s}' may not decide.").format(role=person.role)
        )
    if not qualifies(person, gate, policy) or (
        policy.self_approval == "deny" and wrote_active_version(person, gate, active_writer)
    ):
        if gate.plan.on_behalf_of and person.pk not in (gate.plan.owner_id, active_writer):
            return english("The agent acts for you, or you wrote a version of this plan, so someone else must decide.")
        return english("You submitted this plan or wrote its version, so someone else must decide.")
    if not requirements_for(person, gate, policy, now):
        if not gate.plan.has_on_team(person, policy):
            return english("This plan is another team's, and no rule asks for one of your groups here.")
        groups = sorted({group for requirement in gate.requirements for group in requirement.groups(gate.age(now))})
        return english("Only people in {names!s} may decide this.").format(names=formatting.series(groups, joiner="or"))
    return None


def requirements_for(person: User, gate: Gate, policy: Policy, now: datetime) -> list[Requirement]:
    """The requirements toward which the person counts."""
    groups = groups_in(gate.plan, person, policy)
    return [requirement for requirement in gate.requirements if requirement.admits(groups, gate.age(now))]


def auth_methods_for(person: User, gate: Gate, policy: Policy, now: datetime) -> frozenset[str]:
    """The ways in which the person's approval counts."""
    return quorum.auth_methods(requirements_for(person, gate, policy, now))


def is_too_weak(made: Decision, gate: Gate, policy: Policy, now: datetime) -> bool:
    """Whether an approval at an open gate was given in a way that counts no longer, so that it may be given again."""
    return gate.is_open and not quorum.is_among(made.auth_method, auth_methods_for(made.person, gate, policy, now))


def writer_of(plan: Plan) -> int | None:
    """The user who wrote the plan's active version, if it has one."""
    return Version.objects.values_list("writer", flat=True).get(pk=plan.active_id) if plan.active_id else None


def wrote_active_version(person: User, gate: Gate, active_writer: int | None) -> bool:
    # Whoever wrote the active version may still review another's proposal to change it.
    return person.pk == active_writer and gate.kind != Gate.Kind.REVIEW


def statement_to_sign(gate: Gate, digest: str, decision: str, comment: str = "", output: Any = None) -> Statement:
    """What a passkey signs. An `output` has its secrets concealed already, as the ledger will hold it."""
    about = {"gate": gate.pk, "kind": gate.kind, "digest": digest, "decision": decision}
    return assertions.decision(gate.plan.plan_id, about | {"comment": comment.strip(), "output": output})


def why_cannot_withdraw(person: User, trigger: Trigger, plan: Plan, policy: Policy) -> str | None:
    """Any reviewer of the team may withdraw what a person raised, since that person may have left."""
    if not (person.is_reviewer and plan.is_steered_by(person, policy)):
        return english("Only a reviewer of the plan's team may withdraw a trigger.")
    if trigger.raised_by is None or trigger.raised_by.is_agent or plan.active_id is None:
        return english("Only a new version can resolve this trigger.")
    is_author = person.pk in (plan.owner_id, writer_of(plan))
    if is_author and person.pk != trigger.raised_by_id and policy.self_approval == "deny":
        return english("You submitted this plan or wrote its version, so someone else must withdraw this trigger.")
    return None
