"""Who is asking."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from accounts.models import User
from accounts.tokens import holder_of


class Request(HttpRequest):
    """A request that has passed sign-in or shown a token, for annotating views."""

    user: User


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := holder_of(token):
            request.user = user
        return user
