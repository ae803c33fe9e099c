"""Downloading a plan's report, or a period's."""

from django.http import HttpResponse
from django.views.decorators.http import require_safe

from accounts.http import Request
from approvals.pages.plan.links import get_plan
from audit.downloads import CSV
from audit.pages.forms import PeriodForm
from audit.pages.insights import insights
from audit.reports.period_csv import period_csv
from audit.reports.period_report import PeriodReport
from audit.reports.plan_report import plan_download
from audit.reports.signed_file import as_download, signed_file


@require_safe
def of_plan(request: Request, plan_id: str) -> HttpResponse:
    return plan_download(get_plan(request, plan_id), request.user)


@require_safe
def of_period(request: Request, *, as_csv: bool = False) -> HttpResponse:
    if not (form := PeriodForm(request.GET)).is_valid():
        return insights(request)
    report = PeriodReport(request.user, period := form.period())
    name = "-".join(["plangate-report", *(str(day) for day in (period.since, period.until) if day)])
    if as_csv:
        return as_download(period_csv(report), f"{name}.csv", CSV)
    return as_download(signed_file("audit/reports/period.html", {"report": report, "period": period}), f"{name}.html")
