"""Reading a plan's tree: the plans above it, and how large the whole is."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from accounts.models import User
from ledger.db.statements import Statement, send, table
from ledger.models import Stream
from plans.core.evaluation.inheritance import Lineage, Parent
from plans.models import Attempt, Plan, Step
from plans.queries import lineage, progress
from plans.storage.vault import StoredVault


class Link(NamedTuple):
    """A plan above, and its step that delegates."""

    plan: Plan
    step: Step


class Above:
    """The plans above a child, as they stand, the root first."""

    def __init__(self, links: list[Link], attempt: Attempt | None) -> None:
        self.links, self.attempt = links, attempt
        self.is_stopped = not all(link.plan.owner.may_run_plans for link in links)

    @cached_property
    def lineage(self) -> Lineage:
        parents = [_parent(*link) for link in self.links]
        if not (parents and self.attempt):
            return Lineage()
        plan, step = self.links[-1]
        is_limited = step.cost or parents[-1].spec.budget.max_cost is not None or plan.budget is not None
        return Lineage(parents, step.cost if is_limited else None)

    @property
    def agents(self) -> list[User]:
        return [link.plan.owner for link in self.links]

    @property
    def is_paused(self) -> bool:
        return any(plan.paused_by_id or step.held for plan, step in self.links)

    @property
    def is_abandoned(self) -> bool:
        """Whether the work that it was a part of has been dropped, so that its effects may need undoing."""
        lost = (Plan.State.FAILED, Plan.State.CANCELLED)
        return any(plan.state in lost or step.until is not None for plan, step in self.links)

    @cached_property
    def authors(self) -> set[int]:
        """Those who may not approve what is above."""
        plans = Plan.objects.filter(pk__in=[link.plan.pk for link in self.links], active__isnull=False)
        own = {pk for plan, step in self.links for pk in (plan.owner_id, step.writer_id)}
        return own.union(plans.values_list("active__writer", flat=True) if self.links else ())

    def lent(self, resources: list[str]) -> list[str]:
        """A slot that a step above holds is lent to the work below it, for one call at a time."""
        for _, step in self.links:
            resources = [f"{name} (lent by step {step.pk})" if name in step.resources else name for name in resources]
        return sorted(resources)

    @property
    def steps_in_tree(self) -> int:
        return _steps_of(self.links[0].plan.tree()) if self.links else 0

    @property
    def depth(self) -> int:
        """The steps that the longest chain through its own delegated steps has in the plans above."""
        graphs = ((progress.graph_holding(plan, step), step.step_id) for plan, step in self.links)
        return sum(graph.levels[id] + graph.heights[id] - 2 for graph, id in graphs)


NOTHING = Above([], None)


def above(plan: Plan) -> Above:
    return from_attempt(plan.parent_attempt_id) if plan.parent_attempt_id else NOTHING


def from_attempt(attempt_pk: int) -> Above:
    """What lies above the child of this attempt, in one round trip. The child may not exist yet."""
    database = connections[DEFAULT_DB_ALIAS]
    plans, steps, users, attempts = table(Plan), table(Step), table(User), table(Attempt)
    path = (
        "WITH RECURSIVE path(plan, step) AS (SELECT plan_id, step_id FROM plans_attempt WHERE id = %s UNION ALL "
        "SELECT p.parent_id, p.parent_step_id FROM plans_plan p JOIN path ON p.id = path.plan) "
    )
    owners = "SELECT owner_id FROM plans_plan WHERE id IN (SELECT plan FROM path)"
    queries = [
        f"SELECT {plans.columns} FROM plans_plan WHERE id IN (SELECT plan FROM path) ORDER BY id",  # noqa: S608
        f"SELECT {steps.columns} FROM plans_step WHERE id IN (SELECT step FROM path) ORDER BY id",  # noqa: S608
        f"SELECT {users.columns} FROM accounts_user WHERE id IN ({owners})",  # noqa: S608
    ]
    statements = [attempts.select(Q(id=attempt_pk)), *(Statement(path + query, [attempt_pk]) for query in queries)]
    (attempt,), plan_rows, step_rows, user_rows = send(database, statements)
    agents = {user.pk: user for values in user_rows for user in [users.row(database, values)]}
    links = [
        Link(plans.row(database, plan), steps.row(database, step))
        for plan, step in zip(plan_rows, step_rows, strict=True)
    ]
    for link in links:
        link.plan.owner = agents[link.plan.owner_id]
    return Above(links, attempts.row(database, attempt))


def steps_elsewhere(plan: Plan) -> int:
    """How many steps the other plans of its tree have held."""
    return _steps_of(plan.tree().exclude(pk=plan.pk)) if plan.is_in_tree else 0


def events_under(plan_id: str) -> int:
    """How many events the plan and those below it have, so a number that grows with any change to them."""
    below = Plan.objects.filter(above__plan_id=plan_id).values("plan_id")
    heads = Stream.objects.values_list("seq", flat=True)
    return sum(heads.filter(name=plan_id).union(heads.filter(name__in=below), all=True))


def deadline(plan: Plan) -> datetime | None:
    """Its own, or an earlier one from above."""
    return above(plan).lineage.deadline(progress.deadline(plan))


def _steps_of(plans: QuerySet[Plan]) -> int:
    return Step.objects.planned().filter(plan__in=plans).values("plan", "step_id").distinct().count()


def _parent(plan: Plan, step: Step) -> Parent:
    return Parent(
        plan.owner.name,
        (progress.active_excerpt(plan) or progress.graph_holding(plan, step)).document,
        progress.spec_of(plan, step),
        progress.deadline(plan),
        progress.added_constraints(plan),
        list(step.preview["inputs"]),
        partial(outputs_of, plan),
        StoredVault(plan.plan_id, plan.pk),
    )


def outputs_of(plan: Plan, ids: Iterable[str]) -> dict[str, Any]:
    if not (ids := list(ids)):
        return {}
    steps = plan.steps.current().filter(step_id__in=ids, artifact__isnull=False)
    return dict(steps.values_list("step_id", "artifact__output"))


def above_new_plan(user: User) -> Above:
    return lineage.from_attempt(user.acts_for) if user.acts_for else lineage.NOTHING


def child_for(user: User) -> Plan | None:
    """The one plan that a sub-agent's token reaches, once that exists."""
    return Plan.objects.filter(parent_attempt=user.acts_for).first() if user.acts_for else None
