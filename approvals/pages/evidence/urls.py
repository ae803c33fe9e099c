from django.urls import path

from approvals.pages.evidence import spot_checks, views

urlpatterns = [
    path("plans/<plan_id>/conversation/", views.conversation, name="conversation"),
    path("plans/<plan_id>/results/<int:result_id>/", views.result, name="result"),
    path("spot-checks/", spot_checks.spot_checks, name="spot-checks"),
    path("spot-checks/<int:check_id>/", spot_checks.spot_check, name="spot-check"),
]
