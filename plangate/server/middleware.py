from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponseBase
from django_htmx.http import HttpResponseClientRefresh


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


def in_one_thread(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """Last in the list and sync only, so that Django runs the middleware above it as sync too.

    As async, each hook of each of them is a trip to the request's thread and back.
    """
    return lambda request: get_response(request)
