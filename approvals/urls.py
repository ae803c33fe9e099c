from django.urls import include, path

from approvals.pages.inbox import views as inbox

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("inbox/live/", inbox.inbox_live, name="inbox-live"),
    path("", include("approvals.pages.gate.urls")),
    path("", include("approvals.pages.plan.urls")),
    path("", include("approvals.pages.admin.urls")),
    path("", include("approvals.notifications.urls")),
]
