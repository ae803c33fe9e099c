from django.urls import path

from approvals.notifications import views

urlpatterns = [
    path("notifications/", views.notifications, name="notifications"),
    path("notifications/stop/", views.unsubscribe, name="notifications-stop"),
    path("notifications/retry/", views.retry, name="notifications-retry"),
    path("notifications/retry/<uuid:delivery_id>/", views.retry, name="notifications-retry"),
    path("notifications/test/<receiver_key>/", views.send_test, name="notifications-test"),
]
