"""Who is asking."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from accounts.models import User
from accounts.rate_limits import count_request
from accounts.tokens import holder_of
from accounts.trace_context import traceparent_of
from ledger.canonical import sha256


class Request(HttpRequest):
    """A request that has passed sign-in or shown a token, for annotating views."""

    user: User


class TokenAuth(HttpBearer):
    """Also holds the token to its rate limit. Ninja's throttles would wait for Redis in the event loop."""

    def __init__(self, *, rate_limited: bool = True) -> None:
        super().__init__()
        self._rate_limited = rate_limited

    def __call__(self, request: HttpRequest) -> User | None:
        user: User | None = super().__call__(request)
        if user and (header := request.META.get("HTTP_TRACEPARENT")):
            user.traceparent = traceparent_of(header)
        return user

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := holder_of(token):
            request.user = user
            if self._rate_limited:
                count_request(sha256(token))
        return user
