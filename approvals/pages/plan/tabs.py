"""What each tab but the graph shows."""

from collections.abc import Callable
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, QueryDict

from approvals.pages.gate.drawing import draw
from approvals.pages.plan import goal, timeline
from approvals.pages.plan.related import CAPTIONS, related
from approvals.pages.plan.stops import Stops
from approvals.queries import runs
from approvals.queries.transcript import interleaved, messages_around
from approvals.queries.work import work_of
from plans.core.evaluation.call_summary import call_in_words
from plans.queries import revisions
from plans.queries.status import PlanStatus, StepStatus

PER_PAGE = 100
CALLS_PER_PAGE = 40
_STOPS = {"risky": ("will", "may"), "will": ("will",), "may": ("may",), "no": ("no",)}


def calls(status: PlanStatus, query: QueryDict) -> dict[str, Any]:
    """With no page named, the last, which is where the run goes on."""
    places = runs.places(status.plan)
    pages = Paginator(places, CALLS_PER_PAGE, orphans=CALLS_PER_PAGE // 2)
    paged = pages.get_page(query.get("page") or pages.num_pages)
    lines = runs.lines(status.plan, status.policy, list(paged), paged.start_index())
    said = messages_around(status.plan, places, max(paged.start_index() - 1, 0), paged.end_index())
    return {"paged": paged, "turns": interleaved(said, list(paged), lines)}


def work(status: PlanStatus, query: QueryDict) -> dict[str, Any]:
    run, policy = status.plan, status.policy
    if (approved := revisions.approved_plan(run, policy)) is None:
        raise Http404("People have approved no plan in this run.")
    tool = approved.preview["tool"]
    return {
        "approved": approved,
        "drawing": draw(policy.tool(tool), approved.preview["args"], revisions.PLAN),
        "revision": run.gates.open().filter(step__tool=tool).defer("preview").last(),
        "work": work_of(run, policy, approved),
    }


def steps(status: PlanStatus, query: QueryDict) -> dict[str, Any]:
    words, state, stops = query.get("q", "").strip().casefold(), query.get("state"), Stops(status)
    kinds = _STOPS.get(query.get("stops", ""))
    relation, _, key = query.get("of", "").partition(":")
    among = set(related(status, relation, key)) if relation in CAPTIONS else None
    unasked = stops.unasked_ids if query.get("stops") == "unasked" else None
    undos = {stop.id: stop for stop in stops.undos}

    def matches(step: StepStatus) -> bool:
        said = f"{step.id} {step.spec.doer or ''} {step.spec.objective or ''}".casefold()
        stops_so = kinds is None or ("will" if step.id in undos else stops.kind(step.id)) in kinds
        stops_so &= unasked is None or step.id in unasked
        return words in said and state in (None, "", step.state) and stops_so and (among is None or step.id in among)

    found = {id: step for id, step in status.steps.items() if matches(step)}
    listed = [*(found[id] for id in stops.first(found, 0 if kinds else PER_PAGE)), *filter(matches, status.undos)]
    paged = Paginator(listed, PER_PAGE).get_page(query.get("page"))
    rows = [
        {
            "step": step,
            "why": status.why(step),
            "child": status.child_of(step),
            "risk": status.policy.tool(step.spec.tool).risk,
            "stop": stops.by_step.get(step.id) or undos.get(step.id),
        }
        for step in paged
    ]
    return {"paged": paged, "rows": rows, "caption": None if among is None else CAPTIONS[relation].format(name=key)}


def times(status: PlanStatus, query: QueryDict) -> dict[str, Any]:
    chart = timeline.Timeline(status)
    paged = Paginator(chart.spans, PER_PAGE).get_page(query.get("page"))
    return {"chart": chart, "paged": paged, "rows": [chart.row(span) for span in paged]}


def effects(status: PlanStatus, query: QueryDict) -> dict[str, Any]:
    """Those of every version, since no replan takes an effect back."""
    found = status.plan.effects.select_related("attempt__gate", "attempt__allowance", "artifact", "undo_step").order_by(
        "pk"
    )
    pages = Paginator(found.prefetch_related("attempt__gate__decisions__person"), PER_PAGE // 2)
    paged = pages.get_page(query.get("page"))
    return {"paged": paged, "rows": [(each, call_in_words(status.policy, each.attempt.preview)) for each in paged]}


CONTEXTS: dict[str, Callable[[PlanStatus, QueryDict], dict[str, Any]]] = {
    "work": work,
    "calls": calls,
    "steps": steps,
    "goal": lambda status, _: goal.context(status),
    "timeline": times,
    "effects": effects,
}
