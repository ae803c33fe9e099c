"""The account page, and what its forms do with passkeys."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from accounts.http import Request
from accounts.models import Passkey
from accounts.passkeys import ceremonies, keys
from accounts.user_changes import changes

TOLD_FOR = timedelta(days=14)
MOST_CHANGES = 10
_SEEN, _MAY_ADD = "passkeys_seen", "may_add_passkey"


@never_cache
def account(request: Request) -> HttpResponse:
    person = request.user
    request.session[_SEEN] = timezone.now().timestamp()
    own = list(person.passkeys.filter(removed_at=None).order_by("pk"))
    waiting = Passkey.objects.usable().filter(confirmed_at=None, user__is_active=True).exclude(user=person)
    others = waiting.select_related("user").order_by("pk") if person.has_confirmed_passkey else ()
    context = {
        "keys": own,
        "languages": settings.LANGUAGES,
        "needs_key": any(key.host == ceremonies.host() for key in own) and not _may_add_with(request),
        "is_further": bool(_may_add_with(request)),
        "waiting": [(key, keys.obstacle(person, key)) for key in others],
        "hindrance": ceremonies.why_unavailable(),
        "elsewhere": ceremonies.origin() if ceremonies.is_elsewhere(request) else None,
        "host": ceremonies.host(),
        "changes": [change for change in changes(person.name) if change.subject == person.name][:MOST_CHANGES],
    }
    return render(request, "accounts/account.html", context)


def has_unseen_changes(request: Request) -> bool:
    """Each browser is told for itself, so whoever else is signed in as this person cannot clear the notice."""
    seen = datetime.fromtimestamp(request.session.get(_SEEN, 0), UTC)
    since = max(seen, timezone.now() - TOLD_FOR)
    lately = Q(created_at__gt=since) | Q(confirmed_at__gt=since) | Q(removed_at__gt=since)
    waiting = Q(created_at__gt=seen, confirmed_at=None, removed_at=None)
    return request.user.passkeys.filter(lately | waiting).exists()


def _form(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @require_POST
    @wraps(view)
    def telling_refusals(request: Request, **parts: Any) -> HttpResponse:
        try:
            return view(request, **parts)
        except ValidationError as refusal:
            messages.error(request, " ".join(refusal.messages))
        except PermissionDenied as refusal:
            messages.error(request, str(refusal))
        return redirect("account")

    return telling_refusals


@_form
def unlock(request: Request) -> HttpResponse:
    """The first half of adding a further key: one that they have signs for it."""
    statements = [{"type": "further_key", "name": request.user.name}]
    if ceremonies.wants_challenge(request):
        return ceremonies.to_sign(request, request.user, statements)
    key = ceremonies.signature(request, request.user, statements).key
    request.session[_MAY_ADD] = key.pk, timezone.now().timestamp() + ceremonies.LASTS_SECONDS
    return redirect("account")


@_form
def add(request: Request) -> HttpResponse:
    if ceremonies.wants_challenge(request):
        return ceremonies.to_create(request, request.user)
    key = keys.enrol(request.user, ceremonies.created(request), request.POST.get("label", ""), _may_add_with(request))
    request.session.pop(_MAY_ADD, None)
    return _done(
        request,
        (
            gettext("Your passkey is added.")
            if key.counts
            else gettext("Your passkey is added. Ask someone to confirm it.")
        ),
    )


@_form
def confirm(request: Request, key_id: int) -> HttpResponse:
    key = get_object_or_404(Passkey, pk=key_id)
    statements = [keys.confirmation(key)]
    if ceremonies.wants_challenge(request):
        return ceremonies.to_sign(request, request.user, statements)
    keys.confirm(key, ceremonies.signature(request, request.user, statements))
    return _done(request, gettext("The passkey of {user} is confirmed.").format(user=key.user.name))


@_form
def remove(request: Request, key_id: int) -> HttpResponse:
    key = get_object_or_404(Passkey, pk=key_id)
    keys.remove(request.user, key)
    back = _done(request, gettext("The passkey {key} is removed.").format(key=key))
    return back if key.user_id == request.user.pk else redirect("person", key.user.name)


def _may_add_with(request: Request) -> int | None:
    key_pk, until = request.session.get(_MAY_ADD, (None, 0))
    return int(key_pk) if timezone.now().timestamp() < until else None


def _done(request: Request, words: str) -> HttpResponse:
    messages.success(request, words)
    return redirect("account")
