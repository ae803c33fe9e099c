"""Who is behind a token or a sign-in, besides its owner.

Whoever issues a credential could use it themselves, and so could whoever is behind the one that they issued it with.
These are its vouchers. They pass on to whatever is made with it, a new password too. The operator is never among them,
so a link or a token from the command line starts afresh.
"""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponseBase

from accounts.models import User

_IN_SESSION = "vouchers"


def hands(user: User) -> set[str]:
    """The names of all who may be making this request."""
    return {user.name, *user.vouchers}


def vouchers_for(by: User | None, user: User) -> list[str]:
    """Those of a credential that `by` now makes for `user`."""
    return sorted(hands(by) - {user.name}) if by else []


def note_sign_in(request: HttpRequest, vouchers: list[str]) -> None:
    request.session[_IN_SESSION] = vouchers


class Vouched:
    """Gives a signed-in user their `vouchers`. A token's are set by `tokens.holder_of`."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        return self.get_response(request)

    def process_view(self, request: HttpRequest, *_: Any) -> None:
        if not request.path_info.startswith("/api/") and isinstance(user := request.user, User):
            noted = request.session.get(_IN_SESSION)
            user.vouchers = user.sign_in_vouchers if noted is None else noted
