"""Ending credentials in bulk."""

from django.contrib.auth.hashers import make_password
from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import SignInLink, Token, User
from ledger.append import RUNTIME, record


def end_tokens(actor: str, tokens: QuerySet[Token]) -> list[Token]:
    """Call it under the lock on users. Returns those that were live, for `signals.token_revoked` after the commit."""
    live = list(tokens.filter(revoked_at=None).select_related("user").order_by("pk"))
    tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
    for token in live:
        record("token.revoked", actor, name=token.user.name, token=token.pk)
    return live


def end_all_credentials() -> None:
    """For when it is not known which have been taken away. Call it in a transaction.

    Passkeys stay: they sign decisions, and let nobody in.
    """
    end_tokens(RUNTIME, Token.objects.all())
    User.objects.update(password=make_password(None))
    SignInLink.objects.all().delete()
