from django.urls import path

urlpatterns = [
    path("audit/", lambda request, **_: None, name="audit"),
    path("insights/", lambda request, **_: None, name="insights"),
    path("plans/<plan_id>/history/", lambda request, **_: None, name="history"),
]
