"""A plan's result, which becomes the output of the step that delegated it."""

from typing import Any

from ledger.models import Event
from plans.core.evaluation import binding
from plans.runtime.base.change import Change


def of(change: Change) -> Any:
    """Its document's `result` with the references filled in, or else what it was closed with. Raises BadReference."""
    plan, graph = change.plan, change.graph
    if graph.document.result is not None:
        succeeded = [id for id, step in change.steps(graph.result_sources).items() if step.state == "succeeded"]
        return binding.bound(graph, graph.document.result, change.outputs(succeeded), plan.reference_budget)[0]
    is_closed_child = plan.closed and plan.parent_id
    closing = Event.objects.filter(stream__name=plan.plan_id, type="plan.closed").first() if is_closed_child else None
    return (closing.data or {}).get("result") if closing else None
