"""Insights: is planning helping?"""

from datetime import timedelta

from django.db.models import Count, F
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext
from django.views.decorators.http import require_safe

from accounts.http import Request
from accounts.models import Role, User
from audit.figures import FIGURES
from audit.insights import Insights, Total
from audit.pages import charts
from audit.pages.forms import PeriodForm
from audit.search import Period
from plans.models import Plan, SpotCheck
from plans.models.visibility import seen_by

PAGE = 50


@require_safe
def insights(request: Request) -> HttpResponse:
    form, today = PeriodForm(request.GET), timezone.now().date()
    presets = {
        gettext("{days} days").format(days=days): (today - timedelta(days - 1)).isoformat() for days in (7, 30, 90)
    }
    agents = User.objects.filter(seen_by(request.user, "pk"), role=Role.AGENT)
    context = {
        "nav_section": "insights",
        "form": form,
        "presets": {**presets, gettext("All time"): None},
        "suggestions": {"agents": agents.values_list("name", flat=True)},
    }
    if not form.is_valid():
        return render(request, "audit/insights.html", context, status=400)
    found = Insights(request.user, form.period())
    totals = found.totals
    drawn = {
        "plans": int(totals["plans"].part),
        "children": int(totals["children"].part),
        "refused": found.refused_documents(),
        "readings": {name: charts.rate(total) for name, total in totals.items()},
        "bars": {name: charts.bars(totals[name]) for name in ("problems", "replans", "waiting")},
        "pairs": {name: charts.pair(totals[name]) for name in ("time", "cost")},
        "stacks": {group: charts.stacks(totals, group) for group in ("tool", "rule")},
        "habits": charts.always_approved(totals),
        "habit": charts.HABIT,
        "spot_checks": _spot_checks(request.user, form.period()),
        "columns": charts.columns(found.trend),
    }
    return render(request, "audit/insights.html", {**context, **drawn})


def _spot_checks(reader: User, period: Period) -> dict[str, int]:
    checks = (
        SpotCheck.objects.visible_to(reader).of_calls_made().annotate(at=F("plan__created_at")).filter(period.times())
    )
    checks = checks.filter(plan__in=Plan.objects.visible_to(reader).under(period.agent_pk)) if period.agent else checks
    counts = dict(checks.order_by().values_list("state").annotate(Count("pk")))
    return counts and counts | {"judged": sum(counts.values()) - counts.get(SpotCheck.State.OPEN, 0)}


@require_safe
def plans_behind(request: Request, name: str) -> HttpResponse:
    form, label = PeriodForm(request.GET), request.GET.get("label")
    if name not in FIGURES:
        raise Http404("There is no such figure.")
    if not form.is_valid():
        return insights(request)
    found = Insights(request.user, form.period())
    shares = found.behind(name, label).order_by("-pk")
    page = list((shares.filter(pk__lt=after) if (after := form.chosen.get("after")) else shares)[: PAGE + 1])
    context = {
        "nav_section": "insights",
        "figure": FIGURES[name],
        "period": found.period,
        "label": None if label is None else charts.label_words(name, label),
        "rows": [(m.plan, charts.Reading(Total(name, m.part, m.whole), m.label)) for m in page[:PAGE]],
        "next": page[PAGE - 1].pk if len(page) > PAGE else None,
        "refused": found.refused_documents(label) if name in ("valid", "problems") else 0,
    }
    return render(request, "audit/plans_behind.html", context)
