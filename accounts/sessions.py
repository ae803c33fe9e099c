"""The browsers in which a person is signed in."""

from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.http import HttpRequest
from django.utils import timezone

from accounts.models import User


def end_sessions(user: User) -> None:
    live = Session.objects.filter(expire_date__gt=timezone.now())
    for key in [each.pk for each in live.iterator() if each.get_decoded().get(auth.SESSION_KEY) == str(user.pk)]:
        Session.objects.filter(pk=key).delete()


def is_signed_in_as_before(request: HttpRequest) -> bool:
    """For a request that has waited: whether its session still stands, for a person with the same role and groups."""
    # On a request of its own: if this one's session were emptied, its answer would delete the browser's newer cookie.
    again = HttpRequest()
    again.session = SessionStore(request.session.session_key)
    then, now = request.user, auth.get_user(again)
    return isinstance(then, User) and isinstance(now, User) and (now.role, now.groups) == (then.role, then.groups)
