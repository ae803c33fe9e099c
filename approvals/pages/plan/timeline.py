"""When each step ran and for how long, beside its estimate. Times are seconds since the plan started."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.utils import timezone

from approvals.queries.progress_bars import percent
from plans.core.plan import joins
from plans.queries.status import PlanStatus, StepStatus

_THINNEST = 0.004  # of the whole, so that an instant can be seen


class Span(NamedTuple):
    step: StepStatus
    start: float  # or, for a step that has not run, the earliest that the estimates allow
    estimate: float
    runs: list[tuple[float, float]]

    @property
    def actual(self) -> float | None:
        return sum(end - start for start, end in self.runs) if self.runs else None

    @property
    def overran(self) -> bool:
        return bool(self.estimate and self.actual and self.actual > self.estimate)


class Timeline:
    def __init__(self, status: PlanStatus) -> None:
        plan, graph, now = status.plan, status.graph, timezone.now()
        began = plan.started_at or now
        self.elapsed = ((plan.ended_at or now) - began).total_seconds()
        self.critical_path = graph.critical_path
        runs = defaultdict(list)
        for row, started, ended in plan.attempts.order_by("pk").values_list("step__pk", "started_at", "ended_at"):
            runs[row].append(((started - began).total_seconds(), ((ended or now) - began).total_seconds()))
        ends: dict[str, float] = {}
        self.spans = []
        for id in graph.order:
            step, estimate = status.steps[id], graph.estimate(id)
            own = runs[step.row.pk] if step.row else []
            has_ended = step.state in joins.ENDED
            ready = max([0 if has_ended else self.elapsed, *(ends[source] for source in graph.nodes[id].edges)])
            start = own[0][0] if own else ready
            ends[id] = max(own[-1][1] if own else start, 0 if has_ended else start + estimate)
            self.spans.append(Span(step, start, estimate, own))
        self.spans.sort(key=lambda span: span.start)
        self.length = max([*ends.values(), *(span.start + span.estimate for span in self.spans)], default=0)

    def row(self, span: Span) -> dict[str, Any]:
        return {
            "span": span,
            "is_critical": span.step.id in self.critical_path.steps,
            "estimate": self._bar(span.start, span.start + span.estimate) if span.estimate else None,
            "runs": [self._bar(*run) for run in span.runs],
        }

    def _bar(self, start: float, end: float) -> dict[str, str]:
        least = self.length * _THINNEST
        left = min(start, self.length - least)
        return {"x": percent(left, self.length), "width": percent(max(end - start, least), self.length)}
