from django.urls import path

from approvals.pages.allowance import standing, views

urlpatterns = [
    path("allowances/", standing.allowances, name="allowances"),
    path("gates/<int:gate_id>/renew/", standing.renew, name="renew"),
    path("gates/<int:gate_id>/allow/", views.approve_and_allow, name="allow"),
    path("gates/<int:gate_id>/terms/", views.edit_terms, name="edit-terms"),
]
