"""One-time sign-in links, which are why no installation has a default password."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext

from accounts.credentials import vouchers_for
from accounts.models import SignInLink, User
from accounts.users import manager
from ledger.append import record
from ledger.canonical import sha256
from ledger.db.transactions import lock, writing

LIFETIME = timedelta(hours=24)


def issue_link(by: User | None, user: User) -> str:
    actor = manager(by)
    if user.is_agent or not user.is_active:
        raise ValidationError(
            (
                gettext("{user} is an agent, and cannot sign in.")
                if user.is_agent
                else gettext("{user} is deactivated, and cannot sign in.")
            ).format(user=user.name)
        )
    user.refuse_if_sso(gettext("{name} uses single sign-on, and cannot have a sign-in link."))
    secret = secrets.token_urlsafe(32)
    with writing():
        lock("users")
        SignInLink.objects.filter(Q(user=user) | Q(expires_at__lt=timezone.now())).delete()
        SignInLink.objects.create(
            user=user, hash=sha256(secret), vouchers=vouchers_for(by, user), expires_at=timezone.now() + LIFETIME
        )
        record("user.link_issued", actor, name=user.name)
    return f"{settings.PLANGATE_URL}{reverse('sign-in-link', args=[secret])}"


def find_link(secret: str) -> SignInLink | None:
    """The link, if it would still sign someone in."""
    links = SignInLink.objects.filter(hash=sha256(secret), expires_at__gt=timezone.now())
    return links.filter(user__is_active=True, user__sso_subject="").select_related("user").first()


def redeem_link(secret: str) -> SignInLink | None:
    with writing():
        link = find_link(secret)
        return link if link and link.delete()[0] else None
