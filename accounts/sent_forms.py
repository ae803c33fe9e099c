"""Sending a form twice does it once.

Django masks the CSRF token afresh for each page that it draws. So the same token with the same fields is the same form
sent again, by a double click or a reload, and no form needs a field or a script of its own.
"""

import hashlib
import json
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext

from accounts.models import SentForm
from ledger.db.transactions import release_connection, writing

PATIENCE = timedelta(seconds=30)


class OnlyOnce:
    """A form has been acted on if its answer is a redirect, or has a `Content-Location`. Others may be resent."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        self._keys: dict[HttpRequest, str] = {}

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self.get_response(request)
        if key := self._keys.pop(request, None):
            location = response.get("Location") or response.get("Content-Location")
            with writing(urgent=True):
                if location and not _tells_of_a_refusal(request):
                    SentForm.objects.filter(key=key).update(led_to=location)
                else:
                    SentForm.objects.filter(key=key).delete()
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        is_a_form = request.method == "POST" and not request.path_info.startswith("/api/")
        if not (is_a_form and request.user.is_authenticated and "csrfmiddlewaretoken" in request.POST):
            return None
        key = _key(request)
        while first := _take(key):
            if first.led_to:
                messages.info(request, gettext("You had already sent that form, so sending it again changed nothing."))
                return redirect(first.led_to)
            if timezone.now() > first.sent_at + PATIENCE:
                return render(request, "accounts/unanswered.html", status=409)
            release_connection()
            time.sleep(0.2)
        self._keys[request] = key
        return None


def _key(request: HttpRequest) -> str:
    """Keyed, because a field may be a password."""
    files = []
    for upload in (upload for name in request.FILES for upload in request.FILES.getlist(name)):
        files.append(hashlib.sha256(upload.read()).hexdigest())
        upload.seek(0)
    form = [request.user.pk, request.get_full_path(), sorted(request.POST.lists()), files]
    return salted_hmac(__name__, json.dumps(form), algorithm="sha256").hexdigest()


def _take(key: str) -> SentForm | None:
    """The earlier sending, or None if this is the first."""
    now = timezone.now()
    with writing(urgent=True):
        # By then its session has ended, and signing in again makes its token worthless.
        SentForm.objects.filter(sent_at__lt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
        sent, is_first = SentForm.objects.get_or_create(key=key, defaults={"sent_at": now})
    return None if is_first else sent


def _tells_of_a_refusal(request: HttpRequest) -> bool:
    """After a double click a browser shows only the second answer, which must then give the refusal too."""
    said: Any = messages.get_messages(request)
    is_refusal = any(message.level >= messages.ERROR for message in said)
    said.used = False
    return is_refusal
