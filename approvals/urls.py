from django.urls import path

from approvals.pages import actions, gate, inbox

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("inbox/live/", inbox.inbox_live, name="inbox-live"),
    path("gates/<int:gate_id>/", gate.gate, name="gate"),
    path("gates/<int:gate_id>/live/", gate.gate_live, name="gate-live"),
    path("gates/<int:gate_id>/json/", gate.gate_json, name="gate-json"),
    path("gates/<int:gate_id>/decide/", actions.decide_gate, name="decide"),
    path("gates/<int:gate_id>/revoke/", actions.revoke_gate, name="revoke"),
    path("gates/<int:gate_id>/edit/", actions.edit_gate, name="edit"),
    path("plans/<plan_id>/gates/", gate.plan_gates, name="plan-gates"),
    path("plans/<plan_id>/gates/approve/", actions.approve_ticked, name="approve-ticked"),
]
