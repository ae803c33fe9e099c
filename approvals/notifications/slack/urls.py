from django.urls import path

from approvals.notifications.slack import views

urlpatterns = [
    path("accounts/slack/", views.page, name="slack"),
    path("accounts/slack/confirm/", views.confirm, name="confirm-slack"),
    path("accounts/slack/unlink/", views.unlink, name="unlink-slack"),
    path("people/<name>/slack/unlink/", views.unlink, name="unlink-slack"),
]
