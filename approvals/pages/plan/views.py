from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRefresh

from accounts.http import Request
from approvals.pages.plan import forms
from approvals.pages.plan.diff import DiffPage
from approvals.pages.plan.links import get_plan
from approvals.pages.plan.live import last_event, live_address
from approvals.pages.plan.page import PlanPage
from approvals.pages.plan.panel import panel_context
from plans.drawing.svg import LOOKS


@require_safe
@never_cache
def plan(request: Request, plan_id: str) -> HttpResponse:
    seq, plan = last_event(plan_id), get_plan(request, plan_id)
    if plan.purged_at:
        return render(request, "approvals/plan/purged.html", {"plan": plan})
    if plan.is_holder:
        return redirect(plan.gates.latest("pk"))
    page = PlanPage(request, plan)
    context = {
        "page": page,
        "plan": plan,
        "version": page.version,
        "panel": panel_context(page, page.finder.chosen if page.tab == "graph" else request.GET.get("step")),
        "live": live_address(page, seq),
        "dialogs": [form(plan) for form in forms.DIALOGS] if page.may_steer else [],
        "forecasts": [
            ("risky", gettext("Will or may stop")),
            ("will", gettext("Will stop")),
            ("may", gettext("May stop")),
            ("no", gettext("Will not stop")),
            ("unasked", gettext("Has an effect with nobody asked")),
        ],
        "states": [state for state in LOOKS if state not in ("partial", "folded")],
    }
    return render(request, "approvals/plan/plan.html", context)


@require_safe
@never_cache
def panel(request: Request, plan_id: str) -> HttpResponse:
    """The whole panel or, for one that is already on show, its facts if they have changed."""
    plan = get_plan(request, plan_id)
    if plan.purged_at:
        return HttpResponseClientRefresh()
    page, seen = PlanPage(request, plan), request.GET.get("seen")
    panel = panel_context(page, request.GET.get("step"))
    if seen == panel["seen"]:
        return HttpResponse(status=204)
    template = "approvals/plan/panel/facts.html" if seen else "approvals/plan/panel/panel.html"
    return render(request, template, {"plan": plan, "version": page.version, "panel": panel})


@require_safe
@never_cache
def diff(request: Request, plan_id: str) -> HttpResponse:
    seq, plan = last_event(plan_id), get_plan(request, plan_id)
    if plan.purged_at:
        return render(request, "approvals/plan/purged.html", {"plan": plan})
    page = DiffPage(request, plan)
    dialogs = [forms.CancelForm(plan)] if page.review.gate and page.review.may_steer else []
    context = {"page": page, "plan": plan, "version": page.new, "dialogs": dialogs, "live": live_address(page, seq)}
    return render(request, "approvals/plan/diff.html", context)
