"""What a call's plan adds to the evaluation: its agents, its capabilities and the approvals that it asks for.

The plan's constraints and budget are left out, since they hold under any policy. Most plans then add nothing but
their agents, and their documents are never parsed.
"""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q, TextField
from django.db.models.functions import Cast, Coalesce

from plans.core.evaluation.inheritance import Lineage, Parent
from plans.core.evaluation.request import ANY_PLAN, ANY_STEP, PlanContext
from plans.core.plan.document import Document, StepSpec
from plans.models import Plan, Version
from plans.storage.graphs import graph_of

_MOST_KEPT = 5000


class Contract(NamedTuple):
    chain: tuple[str, ...]
    lineage: Lineage
    document: Document = ANY_PLAN
    spec: StepSpec = ANY_STEP
    is_lone_call: bool = False

    @property
    def context(self) -> PlanContext:
        is_child = len(self.chain) > 1
        return PlanContext(
            self.chain[-1], self.document, self.lineage, is_in_tree=is_child, is_lone_call=self.is_lone_call
        )


class _Terms(NamedTuple):
    document: Document
    specs: dict[str, StepSpec]


class Contracts:
    def __init__(self) -> None:
        self._plain: dict[int, Contract] = {}
        self._narrowing: set[int] = set()
        self._terms: dict[tuple[int, int | None], _Terms] = {}

    def read(self, plan_pks: Collection[int]) -> None:
        """Make ready for the calls of these plans."""
        if len(self._plain) > _MOST_KEPT:
            self._plain, self._narrowing, self._terms = {}, set(), {}
        self._read([pk for pk in plan_pks if pk not in self._plain])

    def of(self, plan_pk: int, step_id: str | None, until: int | None) -> Contract:
        """`until` is the version that dropped the step."""
        plain = self._plain[plan_pk]
        if plan_pk not in self._narrowing:
            return plain
        if (plan_pk, until) not in self._terms:
            published = Version.objects.filter(plan=plan_pk, published_at__isnull=False).order_by("number")
            last = (published.filter(number__lt=until) if until else published).values_list("pk", flat=True).last()
            self._terms[plan_pk, until] = _terms_of(graph_of(last).document if last else ANY_PLAN)
        terms = self._terms[plan_pk, until]
        return plain._replace(document=terms.document, spec=terms.specs.get(step_id or "", ANY_STEP))

    def _read(self, pks: list[int]) -> None:
        if not pks:
            return
        text = Coalesce(Cast("document", TextField()), Cast("patch", TextField()))
        narrows = Q(text__contains='"allowed_capabilities"') | Q(text__contains='"approval"')
        versions = Version.objects.filter(plan__in=pks).alias(text=text).filter(narrows)
        narrowing = set(versions.values_list("plan__pk", flat=True))
        self._narrowing |= narrowing
        whole = Plan.objects.filter(pk__in=narrowing, active__document__isnull=False)
        for pk, document in whole.values_list("pk", "active__document"):
            self._terms[pk, None] = _terms_of(Document.parse(document))
        fields = ("pk", "owner__name", "parent", "kind", "parent_step__step_id", "parent_step__until")
        rows = list(Plan.objects.filter(pk__in=pks).order_by("pk").values_list(*fields))
        self._read(list({row[2] for row in rows if row[2] and row[2] not in self._plain} - set(pks)))
        roots: dict[tuple[str, str], Contract] = {}
        for pk, agent, parent, kind, step_id, until in rows:
            if parent is None:
                self._plain[pk] = roots.setdefault(
                    (agent, kind), Contract((agent,), Lineage(), is_lone_call=kind == Plan.Kind.CALL)
                )
            else:
                if parent not in self._plain:
                    self._read([parent])
                above = self.of(parent, step_id, until)
                parents = [*above.lineage.parents, Parent(above.chain[-1], above.document, above.spec)]
                self._plain[pk] = Contract((*above.chain, agent), Lineage(parents))


def _terms_of(document: Document) -> _Terms:
    specs = {spec.id: spec for spec in document.steps if spec.approvals or spec.allowed_capabilities is not None}
    return _Terms(ANY_PLAN.model_copy(update={"allowed_capabilities": document.allowed_capabilities}), specs)
