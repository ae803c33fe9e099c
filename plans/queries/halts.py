"""The halts in force, and who may lift them."""

from django.db.models import Q, QuerySet

from accounts.models import User
from ledger.canonical import digest
from ledger.english import english
from plans.core.policy.document import Policy
from plans.models import Halt, Plan
from plans.models.in_force import in_force
from plans.models.visibility import seen_by, sees


def active_halts(user: User | None) -> QuerySet[Halt]:
    """The halts that bear on plans which the user may see."""
    halts = Halt.objects.select_related("agent", "lead", "by").order_by("pk")
    if not (user and (seen := seen_by(user, "agent"))):
        return halts
    return halts.filter(Q(agent=None) | (Q(lead=None) & seen) | seen_by(user, "lead") | Q(by=user))


def leads_of(agent: User, policy: Policy) -> list[User]:
    """The agents in whose trees this one works, or may: itself, and those who could hand work down to it."""
    names = [agent.name]
    for name in names:  # which grows
        names += [giver for giver in policy.agents if name in policy.delegates_of(giver) and giver not in names]
    at_work = Plan.objects.filter(owner=agent, ended_at=None).values("root__owner")
    return list(User.objects.filter(Q(name__in=names) | Q(pk__in=at_work)).order_by("name"))


def sees_work_for(person: User, agent: User, lead: User, policy: Policy) -> bool:
    return sees(person, [agent.name] if lead == agent else [lead.name, agent.name], policy)


def halts_of(agent: User) -> QuerySet[Halt]:
    return Halt.objects.filter(Q(agent=None) | Q(agent=agent))


def fingerprint(halts: QuerySet[Halt]) -> str:
    """For a live page, since a halt is in no plan's stream."""
    return digest([[pk, str(at)] for pk, at in halts.order_by("pk").values_list("pk", "created_at")])[:8]


def why_cannot_lift_halt(person: User, halt: Halt) -> str | None:
    if person.is_admin:
        return None
    if halt.by_admin:
        return english("Only an admin may lift this halt.")
    if not person.is_reviewer:
        return english("A reviewer may lift this halt.")
    if person.pk == halt.agent_id != halt.by_id:
        return english("These are your own plans, so someone else must lift this halt.")
    if (agent := halt.agent) and (policy := in_force().policy).has_teams:
        leads = [halt.lead] if halt.lead else leads_of(agent, policy)
        if not all(sees_work_for(person, agent, lead, policy) for lead in leads):
            return english("This halt also stops plans of another team, so one of that team must lift it.")
    return None
