"""History: how did we get here?"""

from functools import partial
from typing import Any, get_args

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.http import Request
from approvals.pages.plan.plan_tree import PlanTree
from audit.downloads import plan_export
from audit.pages.chapters import chapters
from audit.pages.forms import HistoryForm
from audit.pages.timeline import Timeline, step_url
from audit.story import entries
from ledger.errors import Broken
from ledger.keys import Signer
from ledger.models import Stream
from ledger.types import EventType
from ledger.verify_database import verify_stream
from plans.api.common import get_plan
from plans.core.plan.graph import Graph
from plans.core.verify.allowed_calls import AllowedCalls
from plans.core.verify.replay import replay
from plans.drawing.draw import draw

CHAPTERS_LISTED = 12

_REPLAYED = [type for type in get_args(EventType) if type.startswith(("plan.", "version.", "step."))]


@require_safe
def history(request: Request, plan_id: str) -> HttpResponse:
    plan, form = get_plan(request, plan_id), HistoryForm(request.GET)
    status = 200 if form.is_valid() else 400
    timeline = Timeline(plan, **form.chosen)
    moment = _moment(timeline) if timeline.at else None
    context = {
        "nav_section": "plans",
        "plan": plan,
        "family": PlanTree(plan, request.user),
        "form": form,
        "timeline": timeline,
        "moment": moment,
        "contents": chapters(plan, timeline.openings[-CHAPTERS_LISTED:]),
    }
    return render(request, "audit/history.html", context, status=status)


@require_safe
def chain(request: Request, plan_id: str) -> HttpResponse:
    """Apart from the page, because it checks every signature of the plan."""
    plan = get_plan(request, plan_id)
    stream = Stream.objects.get(name=plan.plan_id)
    context: dict[str, Any] = {"nav_section": "plans", "plan": plan, "stream": stream}
    try:
        key = Signer.read(settings.LEDGER_KEY_FILE)  # as it is, so that a wrong key is named by the event that it fails
        context["public_key"] = key.public
        context["chain"] = verify_stream(stream, key.keyring, new_check=AllowedCalls)
    except (Broken, ImproperlyConfigured) as error:
        context["fault"] = str(error)
    return render(
        request, "audit/chain.html#status" if request.headers.get("HX-Request") else "audit/chain.html", context
    )


@require_safe
def export(request: Request, plan_id: str) -> StreamingHttpResponse:
    return plan_export(request, get_plan(request, plan_id), tree=request.GET.get("tree") == "true")


def _moment(timeline: Timeline) -> dict[str, Any]:
    """The plan just after the chosen event, from the events alone."""
    plan = timeline.plan
    if timeline.at not in timeline.seqs:
        raise Http404(f"The plan has no event {timeline.at}.")
    then = replay(entries(plan.plan_id, _REPLAYED, upto=timeline.at))
    number = then.version or then.latest_version or 1
    event = next(event for event in timeline.events if event["seq"] == timeline.at)
    svg = None
    if (document := then.document_of(number)) and document.steps:
        svg = draw(Graph(document), then.states, partial(step_url, plan, number), chosen=event["step"])
    before, after = timeline.neighbours()
    data = {name: value for name, value in (event["data"] or {}).items() if name != "salt"}
    return {"replay": then, "version": number, "svg": svg, "before": before, "after": after, "data": data}
