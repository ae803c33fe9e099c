from django.urls import include, path, re_path

from plangate.api import api, no_such_route
from plangate.monitoring.health import healthz
from plangate.monitoring.metrics import metrics
from plangate.server.errors import server_error

handler500 = server_error

urlpatterns = [
    path("healthz", healthz),
    path("metrics", metrics),
    path("api/v1/", api.urls),
    re_path("^api/", no_such_route),
    path("", include("accounts.urls")),
    path("", include("approvals.urls")),
    path("", include("audit.pages.urls")),
]
