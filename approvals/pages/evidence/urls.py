from django.urls import path

from approvals.pages.evidence import views

urlpatterns = [
    path("plans/<plan_id>/conversation/", views.conversation, name="conversation"),
    path("plans/<plan_id>/results/<int:result_id>/", views.result, name="result"),
]
