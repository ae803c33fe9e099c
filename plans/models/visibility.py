"""Whose plans exist for whom. Whatever is read for a user starts from here.

This is `plans.core.teams` as conditions on rows, and with what users add to it: admins are on every team, and whoever
submitted a plan sees it and the plans below it.
"""

from collections.abc import Sequence
from typing import ClassVar, Self, TypeVar

from django.apps import apps
from django.db.models import Model, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, StrIndex
from django.db.models.lookups import GreaterThan

from accounts.models import User
from ledger.canonical import canonical
from plans.core import teams
from plans.core.policy import Policy
from plans.models.in_force import in_force

M = TypeVar("M", bound=Model)


def on_team(user: User, chain: Sequence[str], policy: Policy) -> bool:
    return user.is_admin or user.name == chain[0] or (not user.is_agent and teams.on_team(policy, chain, user.groups))


def sees(user: User, chain: Sequence[str], policy: Policy) -> bool:
    return user.is_admin or user.name in chain or (not user.is_agent and teams.may_read(policy, chain, user.groups))


def seen_by(user: User, agent: str) -> Q:
    """The condition on rows whose field `agent` is a user: this one sees the plans which that one starts."""
    return sight.of_roots(agent) if (sight := _sight(user)) else Q()


def refusals_seen_by(user: User) -> Q:
    """The condition on events about a refused document, which has no plan, and whose actor submitted it."""
    seen = seen_by(user, "pk")
    return Q(actor__in=User.objects.filter(seen).values("name")) if seen else Q()


def invited(person: User) -> Q:
    """The condition on gates whose rules ask for one of the person's groups."""
    # Not `contains`, which on SQLite would take "Legal" for "legal".
    text, groups = Cast("invited", TextField()), () if person.is_agent else person.groups
    items = [Value(before + canonical(group)) for group in groups for before in "[,"]
    return Q(*(GreaterThan(StrIndex(text, item), 0) for item in items), _connector=Q.OR)


class VisibleQuerySet(QuerySet[M]):
    """Rows that belong to a plan."""

    plan: ClassVar[str] = "plan__"  # the way to its fields
    owner: ClassVar[str] = "plan__owner"

    def visible_to(self, user: User) -> Self:
        return self.filter(self._in_plans_seen_by(user))

    def _in_plans_seen_by(self, user: User) -> Q:
        return sight.of_plans(self.plan, self.owner) if (sight := _sight(user)) else Q()


class _Sight:
    """What a user sees who does not see everything. With no policy it is an agent, which is on no team."""

    def __init__(self, user: User, policy: Policy | None) -> None:
        self._user = user
        self._team: Q | None = None
        self._listed: Q | None = None
        if policy:
            self._team = _users({each: teams.on_team(policy, [each], user.groups) for each in _named(policy)})
            self._listed = _users({each: teams.lists(policy, each, user.groups) for each in _named(policy)})

    def of_roots(self, owner: str) -> Q:
        return self._is_among(owner, self._team)

    def of_plans(self, plan: str, owner: str) -> Q:
        plans = apps.get_model("plans", "Plan").objects
        delegating = plans.filter(child_count__gt=0)
        if not (delegating.filter(owner=self._user) if self._user.is_agent else delegating).exists():
            return self.of_roots(owner)
        opening = delegating.filter(self._is_among("owner", self._listed) | (Q(root=None) & self.of_roots("owner")))
        below = plans.model.above.through.objects.filter(to_plan__in=opening).values("from_plan")
        is_root = Q(**{f"{plan}root": None})
        return (is_root & self.of_roots(owner)) | self._is_among(owner, self._listed) | Q(**{f"{plan}pk__in": below})

    def _is_among(self, field: str, others: Q | None) -> Q:
        if others is None:
            return Q(**{field: self._user.pk})
        return Q(**{f"{field}__in": User.objects.filter(others | Q(pk=self._user.pk)).values("pk")})


def _sight(user: User) -> _Sight | None:
    """None if they see everything. It is never kept, so that a page that is left open follows the policy."""
    if user.is_admin:
        return None
    if user.is_agent:
        return _Sight(user, None)
    policy = in_force().policy
    return _Sight(user, policy) if policy.has_teams else None


_UNLISTED = ""  # no user's name, so it has the defaults


def _named(policy: Policy) -> list[str]:
    return [*policy.agents, _UNLISTED]


def _users(answers: dict[str, bool]) -> Q:
    """The users for whom the answer is yes. By name, since an agent may be added after the policy that lists it."""
    exceptions = Q(name__in=[_UNLISTED, *(name for name, answer in answers.items() if answer != answers[_UNLISTED])])
    return ~exceptions if answers[_UNLISTED] else exceptions
