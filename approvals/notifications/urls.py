from django.urls import path

urlpatterns = [
    path("notifications/", lambda request, **_: None, name="notifications"),
]
