"""API tokens. They are long and random, so one plain hash protects them."""

import secrets

from django.utils import timezone
from django.utils.translation import gettext

from accounts import signals
from accounts.credentials import vouchers_for
from accounts.models import Token, User
from accounts.users import manager
from ledger.append import record
from ledger.canonical import sha256
from ledger.db import statements
from ledger.db.transactions import writing


def issue_token(by: User | None, user: User, label: str = "") -> str:
    actor = manager(by)
    user.refuse_if_sso(gettext("{name} uses single sign-on, and cannot have a token."))
    secret = f"pg_{secrets.token_urlsafe(32)}"
    with writing():
        token = Token.objects.create(
            user=user, hash=sha256(secret), prefix=secret[:9], label=label, vouchers=vouchers_for(by, user)
        )
        record("token.issued", actor, name=user.name, token=token.pk, label=label)
    return secret


def revoke_token(by: User | None, token: Token) -> None:
    actor = manager(by)
    with writing():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
            record("token.revoked", actor, name=token.user.name, token=token.pk)
    signals.token_revoked.send(Token, token=token)


def holder_of(secret: str) -> User | None:
    token = statements.fetch(Token, hash=sha256(secret))
    user = statements.fetch(User, id=token.user_id) if token and token.revoked_at is None else None
    if not (token and user and user.is_active) or user.uses_sso:
        return None
    user.vouchers, user.via, user.token_id = token.vouchers, "token", token.pk
    return user
