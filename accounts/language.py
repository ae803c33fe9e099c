"""A reader's language: the one chosen for their account, or else their browser's."""

from collections.abc import Callable

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils import translation
from django.utils.cache import patch_vary_headers
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from accounts.http import Request
from accounts.models import User
from ledger.db.transactions import writing

_FOR_PROGRAMS = ("/api/", "/healthz", "/metrics")


class ReadersLanguage:
    """In place of Django's `LocaleMiddleware`, whose language outlasts the request and would reach the API too."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.path_info.startswith(_FOR_PROGRAMS):
            return self._get_response(request)
        if not hasattr(request, "LANGUAGE_CODE"):  # a long poll comes through twice
            request.LANGUAGE_CODE = _language_of(request)
        with translation.override(request.LANGUAGE_CODE):
            response = self._get_response(request)
        patch_vary_headers(response, ["Accept-Language"])
        if response.get("Content-Type", "").startswith("text/html"):
            response.headers["Content-Language"] = request.LANGUAGE_CODE
        return response


@require_POST
def choose(request: Request) -> HttpResponse:
    language = request.POST.get("language", "")
    if language and language not in dict(settings.LANGUAGES):
        messages.error(request, gettext("Plangate does not have that language."))
        return redirect("account")
    with writing():
        User.objects.filter(pk=request.user.pk).update(language=language)
    request.user.language = language
    with translation.override(_language_of(request)):
        messages.success(request, gettext("Your language is saved."))
    return redirect("account")


def _language_of(request: HttpRequest) -> str:
    return getattr(request.user, "language", "") or translation.get_language_from_request(request)
