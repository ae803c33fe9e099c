"""Whose plans exist for whom. Whatever is read for a user starts from here."""

from typing import ClassVar, Self, TypeVar

from django.db.models import Model, Q, QuerySet

from accounts.models import User

M = TypeVar("M", bound=Model)


def visible_owners(user: User) -> list[int] | None:
    """The users whose plans this one may see, or None for everybody's."""
    return [user.pk] if user.is_agent else None


def sees(user: User, owner_pk: int) -> bool:
    owners = visible_owners(user)
    return owners is None or owner_pk in owners


def seen_by(user: User, owner: str) -> Q:
    """The condition on rows whose field `owner` leads to the user who submitted their plan."""
    owners = visible_owners(user)
    return Q() if owners is None else Q(**{f"{owner}__in": owners})


def refusals_seen_by(user: User) -> Q:
    """The condition on events about a refused document, which has no plan, and whose actor submitted it."""
    owners = visible_owners(user)
    return Q() if owners is None else Q(actor__in=User.objects.filter(pk__in=owners).values("name"))


class VisibleQuerySet(QuerySet[M]):
    """Rows that belong to a plan."""

    owner: ClassVar[str] = "plan__owner"

    def visible_to(self, user: User) -> Self:
        return self.filter(seen_by(user, self.owner))
