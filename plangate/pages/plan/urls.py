from django.urls import path

urlpatterns = [
    path("plans/", lambda request, **_: None, name="plans"),
    path("new/", lambda request, **_: None, name="new-plan"),
    path("plans/<plan_id>/", lambda request, **_: None, name="plan"),
    path("plans/<plan_id>/diff/", lambda request, **_: None, name="diff"),
]
