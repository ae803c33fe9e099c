from collections.abc import Callable
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponseBase
from django_htmx.http import HttpResponseClientRefresh
from servestatic.middleware import ServeStaticMiddleware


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
        # htmx would follow the redirect, and put the sign-in page in the middle of another.
        return HttpResponseClientRefresh() if refusal and request.headers.get("HX-Request") else refusal


def static_files(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """ServeStatic is async only, which would cost every other request two trips between threads."""
    serve = async_to_sync(ServeStaticMiddleware(sync_to_async(get_response)))
    return lambda request: (serve if request.path_info.startswith(settings.STATIC_URL) else get_response)(request)
