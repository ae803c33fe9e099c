from django.urls import path

urlpatterns = [
    path("", lambda request, **_: None, name="inbox"),
    path("gates/<int:gate_id>/", lambda request, **_: None, name="gate"),
    path("gates/<int:gate_id>/decide/", lambda request, **_: None, name="decide"),
    path("plans/<plan_id>/gates/", lambda request, **_: None, name="plan-gates"),
]
