"""A version that has not been proposed, as it would stand if it were in review."""

from plans.core.plan.diff import Diff
from plans.core.plan.graph import Graph
from plans.models import Plan, Version
from plans.queries.status import PlanStatus


class DraftStatus(PlanStatus):
    is_draft = True

    def __init__(self, plan: Plan, graph: Graph, diff: Diff) -> None:
        super().__init__(plan, outputs=False)
        number = plan.versions.values_list("number", flat=True).latest("number") + 1
        self.version = Version(plan=plan, number=number, state=Version.State.IN_REVIEW, diff=diff.as_json())
        self.is_active, self._graph = False, graph

    @property
    def graph(self) -> Graph:
        return self._graph
