from django.urls import path

urlpatterns = [
    path("policy/", lambda request, **_: None, name="policy"),
    path("people/", lambda request, **_: None, name="people"),
]
