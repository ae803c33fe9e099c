from django.urls import path

from audit.pages import history, insights, people, reports, search

urlpatterns = [
    path("audit/", search.audit, name="audit"),
    path("audit/people/", people.people, name="audit-people"),
    path("audit.csv", search.download, name="audit-csv"),
    path("insights/", insights.insights, name="insights"),
    path("insights/report.html", reports.of_period, name="period-report"),
    path("insights/report.csv", reports.of_period, {"as_csv": True}, name="period-report-csv"),
    path("insights/<slug:name>/", insights.plans_behind, name="insight-plans"),
    path("plans/<plan_id>/report/", reports.of_plan, name="plan-report"),
    path("plans/<plan_id>/history/", history.history, name="history"),
    path("plans/<plan_id>/history/chain/", history.chain, name="history-chain"),
    path("plans/<plan_id>/history/export/", history.export, name="history-export"),
]
