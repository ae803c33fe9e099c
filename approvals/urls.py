from django.urls import include, path

from approvals.pages import halts
from approvals.pages.inbox import views as inbox

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("inbox/live/", inbox.inbox_live, name="inbox-live"),
    path("halts/", halts.page, name="halts"),
    path("halts/live/", halts.live, name="halts-live"),
    path("halts/lift/", halts.lift, name="lift-halt"),
    path("halts/<name>/reject/", halts.reject, name="reject-halted"),
    path("", include("approvals.pages.gate.urls")),
    path("", include("approvals.pages.evidence.urls")),
    path("", include("approvals.pages.allowance.urls")),
    path("", include("approvals.pages.amend.urls")),
    path("", include("approvals.pages.plan.urls")),
    path("", include("approvals.pages.admin.urls")),
    path("", include("approvals.notifications.urls")),
    path("", include("approvals.notifications.slack.urls")),
]
