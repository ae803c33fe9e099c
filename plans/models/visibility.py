"""Whose plans exist for whom. Whatever is read for a user starts from here.

This is `plans.core.teams` as conditions on rows, and with what users add to it: admins are on every team, and whoever
submitted a plan sees it and the plans below it.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from django.db import connection
from django.db.models import BooleanField, F, Func, Model, Q, QuerySet

from accounts.models import User
from ledger.canonical import canonical
from plans.core.evaluation import teams
from plans.core.policy.document import Policy
from plans.models.in_force import in_force, stored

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
    if person.is_agent or not person.groups:
        return Q()
    items = [before + canonical(group) for group in person.groups for before in "[,"]
    # Not LIKE, which on SQLite would take "Legal" for "legal".
    holds = f"{'STRPOS' if connection.vendor == 'postgresql' else 'INSTR'}({{0}}, %s) > 0"
    return Q(_Sql(f"{{0}} <> '[]' AND ({' OR '.join([holds] * len(items))})", items, "invited"))


class VisibleQuerySet(QuerySet[M]):
    """Rows that belong to a plan."""

    plan: ClassVar[str] = "plan__"  # the way to its fields
    owner: ClassVar[str] = "plan__owner"

    def visible_to(self, user: User) -> Self:
        return self.filter(self._in_plans_seen_by(user))

    def _in_plans_seen_by(self, user: User) -> Q:
        return sight.of_plans(self.plan, self.owner) if (sight := _sight(user)) else Q()


class _Sql(Func):
    """A condition on these fields, which its text has as {0}, {1} and so on.

    A page asks many times who sees what, and the ORM would take longer to build each subquery than the page to run it.
    """

    output_field = BooleanField()

    def __init__(self, text: str, values: Sequence[object], *fields: str) -> None:
        super().__init__(*map(F, fields))
        self.text, self.values = text, values

    def as_sql(self, compiler: Any, connection: Any, *_: Any, **__: Any) -> tuple[str, Any]:
        columns = (compiler.compile(field)[0] for field in self.get_source_expressions())
        return f"({self.text.format(*columns)})", tuple(self.values)


class _Users(NamedTuple):
    """These users or all but these. By name, since an agent may be added after the policy that lists it."""

    names: tuple[str, ...]
    is_all_but: bool
    are_many: bool

    @classmethod
    def that(cls, policy: Policy, holds: Callable[[str], bool]) -> Self:
        by_default = holds("")  # no user's name, so it has the defaults. It also keeps the list from being empty
        share = (by_default + sum(map(holds, policy.agents))) / (1 + len(policy.agents))
        return cls(("", *(name for name in policy.agents if holds(name) != by_default)), by_default, share > 0.2)


class _Sight(NamedTuple):
    """What a user sees who does not see everything."""

    user: User
    team: _Users | None = None  # the agents whose team they are on. An agent is on none
    listing: _Users | None = None  # the agents whose `seen_by` lists them

    def of_roots(self, owner: str) -> Q:
        team, values = self._among(self.team)
        return Q(_Sql(f"{{0}} {team}", values, owner))

    def of_plans(self, plan: str, owner: str) -> Q:
        if not self._has_trees():
            return self.of_roots(owner)
        (team, of_team), (listing, of_listing) = self._among(self.team), self._among(self.listing)
        opens = f"({{0}} {team} AND {{1}} IS NULL) OR {{0}} {listing}"
        below = (
            "SELECT from_plan_id FROM plans_plan_above WHERE to_plan_id IN "  # noqa: S608
            f"(SELECT id FROM plans_plan WHERE child_count > 0 AND ({opens.format('owner_id', 'root_id')}))"
        )
        values = [*of_team, *of_listing] * 2
        return Q(_Sql(f"{opens} OR {{2}} IN ({below})", values, owner, f"{plan}root", f"{plan}pk"))

    def _has_trees(self) -> bool:
        own, values = (" AND owner_id = %s", [self.user.pk]) if self.user.is_agent else ("", [])
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT 1 FROM plans_plan WHERE child_count > 0{own} LIMIT 1", values)  # noqa: S608
            return cursor.fetchone() is not None

    def _among(self, users: _Users | None) -> tuple[str, list[object]]:
        """The test that a user's number is theirs, or that of one of these."""
        if users is None:
            return "= %s", [self.user.pk]
        named = f"name {'NOT IN' if users.is_all_but else 'IN'} ({', '.join(['%s'] * len(users.names))})"
        # SQLite would find all their plans' rows by the index and sort them, to give the newest few.
        no_index = "+ 0 " if users.are_many and connection.vendor == "sqlite" else ""
        query = f"SELECT id FROM accounts_user WHERE id = %s OR {named}"  # noqa: S608
        return f"{no_index}IN ({query})", [self.user.pk, *users.names]


def _sight(user: User) -> _Sight | None:
    """None if they see everything. It is never kept, so that a page that is left open follows the policy."""
    if user.is_admin:
        return None
    if user.is_agent:
        return _Sight(user)
    current = in_force()
    return (
        _Sight(user, *_agents_of(current.number, current.hash, frozenset(user.groups)))
        if current.policy.has_teams
        else None
    )


@lru_cache(1024)
def _agents_of(number: int, hash: str, groups: frozenset[str]) -> tuple[_Users, _Users]:
    policy = stored(number, hash).policy
    team = _Users.that(policy, lambda agent: teams.on_team(policy, [agent], groups))
    return team, _Users.that(policy, lambda agent: teams.lists(policy, agent, groups))
