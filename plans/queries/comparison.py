"""The diff between any two versions of a plan, with what it means for work, approvals and money."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.utils.functional import cached_property

from plans.core.plan.diff import Diff, compare
from plans.core.plan.graph import CriticalPath
from plans.models import Effect, Gate, Plan, Trigger, Version
from plans.queries import progress
from plans.queries.amendments import Undone, undone_by
from plans.queries.status import PlanStatus
from plans.storage.graphs import graph_of


@dataclass(frozen=True)
class Side:
    """A version's totals. `cost` is what was spent before it, plus one attempt at each step that it would run."""

    version: int
    budget: Decimal | None
    cost: Decimal
    critical_path: CriticalPath

    def as_json(self) -> dict[str, Any]:
        budget = None if self.budget is None else float(self.budget)
        return {**vars(self), "budget": budget, "cost": float(self.cost), "critical_path": self.critical_path._asdict()}


class Comparison:
    """By default `to` is the latest version, and `from` the one that was active when that was published or proposed."""

    def __init__(self, plan: Plan, from_number: int | None = None, to_number: int | None = None) -> None:
        self.plan = plan
        numbers = plan.versions.order_by("-number").values_list("number", flat=True)
        self.new = PlanStatus(plan, numbers.first() if to_number is None else to_number, outputs=False)
        if from_number is None:
            earlier = numbers.filter(number__lt=self.new.version.number)
            from_number = earlier.filter(published_at__isnull=False).first() or earlier.first()
        self.old = PlanStatus(plan, self.new.version.number if from_number is None else from_number, outputs=False)

    @cached_property
    def triggers(self) -> list[Trigger]:
        """Those that the newer version resolves."""
        return list(
            self.plan.triggers.filter(pk__in=self.new.version.resolves).select_related("raised_by").order_by("pk")
        )

    @cached_property
    def diff(self) -> Diff:
        old, new = self.old.version, self.new.version
        low, high = sorted((old.number, new.number))
        between = self.plan.versions.filter(
            Q(published_at__isnull=False) | Q(pk=new.pk), number__gt=low, number__lte=high
        )
        if new.state == Version.State.IN_REVIEW:
            between = between.exclude(pk=new.pk)
        # Until a version is published, each is stored as adding every step, though none ran before.
        published = self.plan.versions.filter(published_at__isnull=False, number__lt=OuterRef("number"))
        between = between.filter(Exists(published))
        # A step that was run afresh on the way is not kept, even if it ends up as it began.
        restarted = {id for diff in between.values_list("diff", flat=True) for id in _fresh(diff)}
        if new.state == Version.State.IN_REVIEW and low < high:
            restarted.update(progress.to_restart(self.plan, self.triggers))
        return compare(self.old.graph, self.new.graph, restarted)

    @cached_property
    def results(self) -> dict[str, list[str]]:
        return self._split([id for id, state in self.old.states.items() if state == "succeeded"])

    @cached_property
    def approvals(self) -> dict[str, list[str]]:
        """Of the steps on which someone had given an approval that was still to be used, or was in use."""
        signed = Gate.objects.filter(
            step__in=self.plan.steps.in_version(self.old.version.number),
            kind=Gate.Kind.STEP,
            decisions__decision="approve",
            decisions__decided_at__lte=self.new.version.published_at or self.plan.moved_at,
        )
        ids = set(signed.values_list("step__step_id", flat=True))
        return self._split(
            [id for id, state in self.old.states.items() if id in ids and state not in ("succeeded", "failed")]
        )

    @cached_property
    def effects(self) -> list[Effect]:
        """What had already happened, whatever the newer version says."""
        effects = self.plan.effects.filter(attempt__version__lt=self.new.version.number)
        return list(effects.select_related("attempt", "artifact").order_by("pk"))

    @cached_property
    def undone(self) -> list[Undone]:
        """What the newer version undoes of people's amendments."""
        return undone_by(self.plan, self.new.policy, self.new.graph, self.new.version.number)

    @cached_property
    def before(self) -> Side:
        return _side(self.old)

    @cached_property
    def after(self) -> Side:
        return _side(self.new)

    def as_json(self) -> dict[str, Any]:
        return {
            **self.diff.as_json(),
            "results": self.results,
            "approvals": self.approvals,
            "effects": [effect.as_json() for effect in self.effects],
            "undoes": [each.as_json() for each in self.undone],
            "before": self.before.as_json(),
            "after": self.after.as_json(),
        }

    def _split(self, ids: list[str]) -> dict[str, list[str]]:
        kept = set(self.diff.kept)
        return {"kept": [id for id in ids if id in kept], "voided": [id for id in ids if id not in kept]}


def _fresh(diff: dict[str, list[str]]) -> list[str]:
    return [*diff["added"], *diff["changed"], *diff["invalidated"]]


def _side(status: PlanStatus) -> Side:
    version, graph = status.version, status.graph
    return Side(
        version.number, status.policy.budget(graph.document), version.committed + version.planned, graph.critical_path
    )


def changes_of(version: Version) -> dict[str, Any]:
    """What its author changed. The stored diff is against the active version, which a revision does not build on."""
    drafts = Version.objects.filter(plan=version.plan_id, number=version.base or 0, published_at=None)
    is_whole = version.kind in (Version.Kind.PLAN, Version.Kind.AMENDMENT)
    base = drafts.values_list("pk", flat=True).first() if is_whole else None
    return compare(graph_of(base), graph_of(version.pk)).as_json() if base else dict(version.diff)
