from django.urls import path

from approvals.pages.gate import actions, views

urlpatterns = [
    path("gates/<int:gate_id>/", views.gate, name="gate"),
    path("gates/<int:gate_id>/live/", views.gate_live, name="gate-live"),
    path("gates/<int:gate_id>/json/", views.gate_json, name="gate-json"),
    path("gates/<int:gate_id>/argument/", views.gate_argument, name="gate-argument"),
    path("gates/<int:gate_id>/decide/", actions.decide_gate, name="decide"),
    path("gates/<int:gate_id>/comments/", actions.comment_on_text, name="comment-on-text"),
    path("gates/<int:gate_id>/revoke/", actions.revoke_gate, name="revoke"),
    path("gates/<int:gate_id>/reveal/", actions.reveal_values, name="reveal"),
    path("gates/<int:gate_id>/edit/", actions.edit_gate, name="edit"),
    path("gates/<int:gate_id>/similar/", views.similar_gates, name="similar-gates"),
    path("gates/<int:gate_id>/similar/approve/", actions.approve_similar, name="approve-similar"),
    path("plans/<plan_id>/gates/", views.plan_gates, name="plan-gates"),
    path("plans/<plan_id>/gates/approve/", actions.approve_ticked, name="approve-ticked"),
]
