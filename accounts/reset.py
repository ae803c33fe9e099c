"""Ending every credential, for when it is not known which have been taken away."""

from django.contrib.auth.hashers import make_password
from django.utils import timezone

from accounts.models import SignInLink, Token, User
from ledger.append import RUNTIME, record


def end_all_credentials() -> None:
    """Call it in a transaction. Passkeys stay: they sign decisions, and let nobody in."""
    for token in Token.objects.filter(revoked_at=None).select_related("user").order_by("pk"):
        record("token.revoked", RUNTIME, name=token.user.name, token=token.pk)
    Token.objects.filter(revoked_at=None).update(revoked_at=timezone.now())
    User.objects.update(password=make_password(None))
    SignInLink.objects.all().delete()
