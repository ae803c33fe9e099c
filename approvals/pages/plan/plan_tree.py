"""A plan's place in its tree, as far as one person may see it."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Count, Q
from django.utils.functional import cached_property
from django.utils.translation import gettext

from accounts.models import User
from approvals.queries.progress_bars import ProgressBar
from plans.core.evaluation.inheritance import Lineage
from plans.core.plan.rules import Constraint
from plans.models import Gate, Plan, Step
from plans.queries import lineage
from plans.queries.progress import DONE


class Child(NamedTuple):
    plan: Plan
    steps: ProgressBar
    gates: list[Gate]  # the open ones, in it and below it

    @property
    def note(self) -> str:
        return (
            gettext("at a gate")
            if self.gates
            else gettext("{done} of {whole}").format(done=self.steps.done, whole=self.steps.whole)
        )


class PlanTree:
    def __init__(self, plan: Plan, user: User) -> None:
        self.plan, self.user = plan, user

    @cached_property
    def above(self) -> list[Plan]:
        """The root first."""
        return list(self.plan.above.visible_to(self.user).order_by("pk")) if self.plan.parent_id else []

    @cached_property
    def lineage(self) -> Lineage:
        return lineage.above(self.plan).lineage

    @property
    def constraints(self) -> list[tuple[Plan, Sequence[Constraint]]]:
        """Those of each plan above that has any."""
        parents = zip(self.above[::-1], self.lineage.parents[::-1], strict=False)
        held = ((plan, [*parent.document.constraints, *parent.added_constraints]) for plan, parent in parents)
        return [(plan, rules) for plan, rules in held if rules]

    @cached_property
    def gates_below(self) -> list[Gate]:
        if not self.plan.child_count:
            return []
        gates = Gate.objects.visible_to(self.user).open().filter(plan__in=self.plan.below.all())
        return list(gates.only("plan", "kind", "summary", "risk").order_by("pk"))

    @cached_property
    def children(self) -> dict[int | None, Child]:
        """The latest child of each step that delegated, by the step's row."""
        if not self.plan.child_count:
            return {}
        plans = list(self.plan.children.visible_to(self.user).select_related("owner").order_by("pk"))
        counts = Step.objects.current().filter(plan__in=plans).values_list("plan")
        counted = counts.annotate(done=Count("pk", filter=Q(state__in=DONE)), whole=Count("pk"))
        steps = {plan: ProgressBar(done, whole) for plan, done, whole in counted}
        branch = {below: child for child, below in self.plan.children.values_list("pk", "below")}
        gates: dict[int, list[Gate]] = {plan.pk: [] for plan in plans}
        for gate in self.gates_below:
            gates.get(branch.get(gate.plan_id, gate.plan_id), []).append(gate)
        return {
            plan.parent_step_id: Child(plan, steps.get(plan.pk, ProgressBar(0, 0)), gates[plan.pk]) for plan in plans
        }

    @cached_property
    def with_effects(self) -> list[tuple[Plan, int]]:
        """The plans below in which calls have had effects, each with their number."""
        if not self.plan.child_count:
            return []
        below = self.plan.below.visible_to(self.user)
        counts = dict(below.values_list("pk").annotate(Count("effects")))
        return [(plan, counts[plan.pk]) for plan in below.order_by("pk") if counts.get(plan.pk)]

    @property
    def effect_count(self) -> int:
        return self.plan.effects.count() + sum(count for _, count in self.with_effects)

    def child_of(self, row: Step | None) -> Child | None:
        return self.children.get(row.pk) if row else None
