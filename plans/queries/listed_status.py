"""The statuses of many plans, read with one query for each kind of row however many plans there are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from django.db.models import Model, OuterRef, Prefetch, Q, QuerySet, Subquery

from plans.models import Decision, Effect, Feedback, Gate, Plan, Step, Trigger, Version
from plans.models.in_force import InForce, in_force
from plans.queries import progress, reasons
from plans.queries.resources import busy_resources
from plans.queries.status import PlanStatus, StepStatus
from plans.storage.graphs import with_graphs_cached

M = TypeVar("M", bound=Model)


class _ListedStatus(PlanStatus):
    """It is given what a `PlanStatus` would read for itself."""

    def __init__(self, plan: Plan, version: Version, policy: InForce) -> None:
        self._show(plan, version, policy, outputs=True)


def with_latest_version(plans: QuerySet[Plan]) -> QuerySet[Plan]:
    """Adds `latest_version`, which is a number."""
    return plans.select_related("owner").annotate(latest_version=_latest_number("pk"))


def statuses_of(plans: Sequence[Plan]) -> Iterator[PlanStatus]:
    """As `PlanStatus(plan)` gives them. Use each before taking the next, while its graph is still cached."""
    by_pk, policy = {plan.pk: plan for plan in plans}, in_force()

    def by_plan(rows: QuerySet[M], key: str = "plan") -> dict[int, list[M]]:
        found = defaultdict(list)
        for row in rows.filter(**{f"{key}__in": by_pk}).order_by("pk"):
            setattr(row, key, plan := by_pk[row.serializable_value(key)])
            found[plan.pk].append(row)
        return found

    versions = _shown_versions(plans)
    steps = by_plan(Step.objects.current().select_related("artifact"))
    undos = by_plan(Step.objects.filter(undoes__isnull=False).select_related("undoes", "artifact"))
    decisions = Prefetch("decisions", Decision.objects.select_related("person"))
    gates = by_plan(Gate.objects.open().filter(step__isnull=False).defer("preview").prefetch_related(decisions))
    triggers = by_plan(Trigger.objects.open())
    effects = by_plan(Effect.objects.select_related("attempt", "artifact"))
    feedback = by_plan(Feedback.objects.select_related("author"))
    children = by_plan(Plan.objects.all(), "parent")
    ready = (row for rows in steps.values() for row in rows if row.state == Step.State.READY)
    busy = set(busy_resources(policy.policy, sorted({name for row in ready for name in row.resources})))
    stoppages = reasons.Stoppages()

    for plan, version in zip(plans, with_graphs_cached(versions), strict=True):
        status = _ListedStatus(plan, version, policy)
        status.rows = {row.step_id: row for row in steps[plan.pk]}
        status.undos = [StepStatus(row.step_id, progress.spec_of(plan, row), row.state, row) for row in undos[plan.pk]]
        status.gates = {gate.step_id: gate for gate in gates[plan.pk] if gate.step_id}
        status.triggers, status.effects, status.feedback = triggers[plan.pk], effects[plan.pk], feedback[plan.pk]
        status.children = {child.parent_step_id: child for child in children[plan.pk]}
        status.busy_resources = busy
        status.stoppage = None if plan.has_ended else stoppages.of(plan)
        yield status


def _latest_number(plan_column: str) -> Subquery:
    return Subquery(Version.objects.filter(plan=OuterRef(plan_column)).order_by("-number").values("number")[:1])


def _shown_versions(plans: Sequence[Plan]) -> list[Version]:
    """Each plan's active version, or else its latest."""
    unpublished = Q(plan__in=[plan for plan in plans if not plan.active_id], number=_latest_number("plan"))
    shown = Version.objects.filter(Q(pk__in=[plan.active_id for plan in plans if plan.active_id]) | unpublished)
    found = {version.serializable_value("plan"): version for version in shown.defer("document", "patch")}
    return [found[plan.pk] for plan in plans]
