from django.db.models import Exists, OuterRef, Q, QuerySet

from accounts.models import Role, User
from plans.models import Halt, Plan
from plans.models.visibility import seen_by


def agents_seen_by(user: User) -> QuerySet[User]:
    """Those whom a halt can name: agents, and people who have submitted a plan or are halted."""
    has_plans = Exists(Plan.objects.visible_to(user).filter(owner=OuterRef("pk")))
    is_halted = Exists(Halt.objects.filter(agent=OuterRef("pk")))
    return User.objects.filter(seen_by(user, "pk"), Q(role=Role.AGENT) | has_plans | is_halted).order_by("name")
