"""The halts in force, and who may lift them."""

from django.db.models import Q, QuerySet

from accounts.models import User
from ledger.canonical import digest
from plans.models import Halt
from plans.models.visibility import seen_by


def active_halts(user: User | None) -> QuerySet[Halt]:
    """The halts that bear on plans which the user may see."""
    halts = Halt.objects.select_related("agent", "by").order_by("pk")
    seen = seen_by(user, "agent") if user else Q()
    return halts.filter(seen | Q(agent=None)) if seen else halts


def halts_of(agent: User) -> QuerySet[Halt]:
    return Halt.objects.filter(Q(agent=None) | Q(agent=agent))


def fingerprint(halts: QuerySet[Halt]) -> str:
    """For a live page, since a halt is in no plan's stream."""
    return digest([[pk, str(at)] for pk, at in halts.order_by("pk").values_list("pk", "created_at")])[:8]


def why_cannot_lift_halt(person: User, halt: Halt) -> str | None:
    if person.is_admin:
        return None
    if halt.by_admin:
        return "Only an admin may lift this halt."
    if not person.is_reviewer:
        return "A reviewer may lift this halt."
    if person.pk == halt.agent_id != halt.by_id:
        return "These are your own plans, so someone else must lift this halt."
    return None
