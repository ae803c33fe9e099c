"""Counting, timing and logging requests. They are known by their route, because a path can hold a sign-in link."""

import logging
import time
from collections.abc import Callable
from http import HTTPMethod

from django.http import HttpRequest, HttpResponseBase
from prometheus_client import Counter, Histogram, disable_created_metrics

from plangate.server.handler import Deferred

disable_created_metrics()  # type: ignore[no-untyped-call]
_REQUESTS = Counter("plangate_http_requests", "Requests that this process answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "plangate_http_request_duration_seconds",
    "Time to the start of this process's answers, long polls included.",
    ["route"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1, 5, 30),
)

logger = logging.getLogger("plangate.request")


def observe(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        start = vars(request).setdefault("_observed_at", time.perf_counter())  # a long poll passes here twice
        response = get_response(request)
        if isinstance(response, Deferred):
            return response
        seconds = time.perf_counter() - start
        # A client must not be able to make up labels: each new one would be kept for ever.
        method = request.method if request.method in HTTPMethod.__members__ else "OTHER"
        route = route_of(request)
        _REQUESTS.labels(method, route, response.status_code).inc()
        _SECONDS.labels(route).observe(seconds)
        if logger.isEnabledFor(logging.INFO):
            outcome = {"status": response.status_code, "duration_ms": round(seconds * 1000, 1), "user": _name(request)}
            logger.info("request", extra={"fields": {"method": method, "route": route, **outcome}})
        return response

    return middleware


def route_of(request: HttpRequest) -> str:
    return f"/{request.resolver_match.route}" if request.resolver_match else "unmatched"


def _name(request: HttpRequest) -> str | None:
    """The user, if the request has looked them up. A log line must cost no query: the database may be what failed."""
    user = getattr(request, "user", None)
    return getattr(getattr(user, "_wrapped", user), "name", None)
