"""The conversation and a result, each a page of its own that also opens in place at a gate."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from accounts.http import Request
from approvals.pages.plan.links import get_plan
from approvals.pages.viewer import viewer_of
from approvals.queries import runs
from approvals.queries.transcript import MOST_MESSAGES, interleaved
from ledger.canonical import canonical
from plans.core.base import values
from plans.core.evaluation.call_summary import call_in_words

MOST_CALLS, LONGEST_RESULT = 100, 200_000


@never_cache
@require_safe
def conversation(request: Request, plan_id: str) -> HttpResponse:
    """The messages up to the one numbered `until`, with a run's calls between them."""
    plan, until = get_plan(request, plan_id), request.GET.get("until", "")
    last = min(int(until), plan.message_count) if until.isdecimal() and len(until) < 10 else plan.message_count
    if not (said := list(plan.messages.filter(number__range=(last - MOST_MESSAGES + 1, last)))):
        raise Http404("There is no conversation.")
    start = said[0].version if said[0].number > 1 else 0
    end = plan.messages.filter(number=last + 1).values_list("version", flat=True).first()
    places = list(enumerate(runs.places(plan) if plan.is_run else [], 1))
    places = [(n, each) for n, each in places if start < each.version and (end is None or each.version <= end)]
    shown = [place for _, place in places[-MOST_CALLS:]]
    lines = runs.lines(plan, viewer_of(request).policy, shown, places[-len(shown)][0]) if shown else []
    context = {"plan": plan, "turns": interleaved(said, shown, lines), "earlier": said[0].number - 1}
    return _render(request, "conversation", context | {"calls_left_out": len(places) - len(shown)})


@never_cache
@require_safe
def result(request: Request, plan_id: str, result_id: int) -> HttpResponse:
    plan = get_plan(request, plan_id)
    artifact = get_object_or_404(plan.artifacts.select_related("attempt"), pk=result_id)
    text = canonical(data := values.as_data(artifact.output))
    context = {
        "plan": plan,
        "artifact": artifact,
        "call": call_in_words(viewer_of(request).policy, artifact.attempt.preview),
        "is_cut": len(text) > LONGEST_RESULT,
        "value": data if len(text) <= LONGEST_RESULT else (data if isinstance(data, str) else text)[:LONGEST_RESULT],
    }
    return _render(request, "result", context)


def _render(request: Request, name: str, context: dict[str, Any]) -> HttpResponse:
    part = f"approvals/evidence/{name}.html"
    is_in_place = "HX-Request" in request.headers
    return render(request, part if is_in_place else "approvals/evidence/page.html", context | {"part": part})
