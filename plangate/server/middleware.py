from collections.abc import Callable
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from asgiref.sync import async_to_sync, iscoroutinefunction, sync_to_async
from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.urls import is_valid_path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRefresh
from servestatic.middleware import ServeStaticMiddleware

from accounts.unsent_input import keep_unsent
from ledger.db.transactions import snapshot

# Signing in writes as it reads, and the probes answer for themselves while the database is down.
_OWN_READING = ("/accounts/", "/healthz", "/metrics")


class SignInRequired(LoginRequiredMiddleware):
    """Every page needs a signed-in person unless it says otherwise. The API's routes ask for a token themselves."""

    def process_view(
        self,
        request: HttpRequest,
        view_func: Callable[..., Any],
        view_args: tuple[Any, ...],
        view_kwargs: dict[Any, Any],
    ) -> HttpResponseBase | None:
        if request.path_info.startswith("/api/"):
            return None
        refusal = super().process_view(request, view_func, view_args, view_kwargs)
        if refusal and request.headers.get("HX-Request"):
            # htmx would follow the redirect, and put the sign-in page in the middle of another.
            return HttpResponseClientRefresh()
        if refusal and request.method == "POST":
            if request.path_info != reverse("logout"):
                keep_unsent(request)
            page = request.headers.get("Referer", "")
            if url_has_allowed_host_and_scheme(page, request.get_host()):
                return redirect_to_login(urlsplit(page)._replace(scheme="", netloc="").geturl())
        return refusal

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        """Signing in can lead to an address that only takes a form. That leads on to the page above it."""
        if response.status_code != 405 or request.method != "GET" or request.path_info.startswith("/api/"):
            return response
        above = (f"{path}/" for path in PurePosixPath(request.path_info).parents)
        return HttpResponseRedirect(next(filter(is_valid_path, above), "/"))


def static_files(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """ServeStatic is async only, which would cost every other request two trips between threads."""
    serve = async_to_sync(ServeStaticMiddleware(sync_to_async(get_response)))
    return lambda request: (serve if request.path_info.startswith(settings.STATIC_URL) else get_response)(request)


class ConsistentReads:
    """Has each page and API answer about plans read from one state, however fast the agents change it."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        with ExitStack() as request.META["plangate.exits"]:
            return self._get_response(request)

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> None:
        is_reading = request.method in ("GET", "HEAD") and not request.path_info.startswith(_OWN_READING)
        if is_reading and not iscoroutinefunction(view):  # a long poll takes a snapshot for each look
            request.META["plangate.exits"].enter_context(snapshot())
