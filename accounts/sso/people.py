"""From the provider's claims to a user, whose role and groups follow them."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext

from accounts import signals
from accounts.credentials import vouchers_for
from accounts.groups import cleaned_groups
from accounts.models import Role, SignInLink, User
from accounts.sso.claims import groups_held, name_for
from accounts.sso.config import Config
from accounts.sso.errors import NotSignedIn
from accounts.tokens import revoke_token
from accounts.users import add_user, changing, manager, record_change, record_ended_memberships, save_access
from ledger.append import RUNTIME
from ledger.db.transactions import lock, writing
from ledger.fields import prose


def admit(config: Config, claims: dict[str, Any]) -> User:
    """The user that these claims are about. It is found by the provider's id, never by a name or an address."""
    subject, held = prose(str(claims["sub"])), groups_held(config, claims)
    role = max((role for group, role in config.roles if group in held), key=Role.values.index, default=None)
    groups = cleaned_groups(ours for theirs, ours in config.groups if theirs in held)
    has_changed = False
    with writing():
        lock("users")
        if user := User.objects.filter(sso_issuer=config.issuer, sso_subject=subject).first():
            has_changed = _follow(user, role, groups)
        elif role:
            user = _enrol(config, claims, subject, role, groups)
    # After the commit, which must keep what the provider took away.
    if has_changed:
        signals.changed.send(User, user=user)
    if not (user and role):
        raise NotSignedIn(
            gettext("None of your groups gives you a role in Plangate. Ask to be added to one that does.")
        )
    if not user.is_active:
        raise NotSignedIn(
            gettext("The account {user} is deactivated. An admin of Plangate can reactivate it.").format(user=user.name)
        )
    return user


def set_subject(by: User | None, user: User, subject: str) -> User:
    """Hand a person's account over to the provider's `subject` or, with none, take it back."""
    actor, config = manager(by), settings.PLANGATE_OIDC
    if user.is_agent:
        raise ValidationError(gettext("An agent signs in with a token."))
    if subject and not config:
        raise ValidationError(gettext("Single sign-on is not configured."))
    with changing(user) as user:
        issuer = config.issuer if config and subject else ""
        if (user.sso_issuer, user.sso_subject) == (issuer, subject):
            return user
        if subject and (holder := User.objects.filter(sso_issuer=issuer, sso_subject=subject).first()):
            raise ValidationError(gettext("That id belongs to {holder}.").format(holder=holder.name))
        user.sso_issuer, user.sso_subject = issuer, subject
        user.set_unusable_password()  # which also ends their sessions
        user.sign_in_vouchers = vouchers_for(by, user)  # they could have given an id of their own
        user.save(update_fields=["sso_issuer", "sso_subject", "password", "sign_in_vouchers"])
        SignInLink.objects.filter(user=user).delete()
        for token in user.tokens.filter(revoked_at=None):
            revoke_token(by, token)
        record_change(actor, user, sso_subject=subject or None)
    return user


def _follow(user: User, role: str | None, groups: list[str]) -> bool:
    """Returns whether their role or groups have changed. A temporary group stays for as long as they have a role."""
    have_ended, until = record_ended_memberships(user), user.groups_until
    if role is None:  # not deactivated, which would outlast the provider letting them in again
        role, groups, until = Role.VIEWER, [], {}
        user.set_unusable_password()  # a session holds a hash of the old one, so this ends them all
        user.save(update_fields=["password"])
    if (user.role, user.permanent_groups, user.groups_until) == (role, groups, until):
        return have_ended
    user.role = role
    user.set_groups(groups, until)
    save_access(RUNTIME, user)
    return True


def _enrol(config: Config, claims: dict[str, Any], subject: str, role: str, groups: list[str]) -> User:
    if (name := name_for(config, claims)) is None:
        raise NotSignedIn(
            gettext(
                "Your e-mail address has not been verified, so it cannot name an account. Verify it, or "
                "an admin can add you, and link the account to your id, which is {subject}"
            ).format(subject=subject)
        )
    try:
        return add_user(None, name, role, groups, sso=(config.issuer, subject))
    except ValidationError as error:
        if getattr(error, "code", None) == "name_taken":
            raise NotSignedIn(
                gettext(
                    "Plangate already has an account named {name}. If it is yours, an admin can link it to "
                    "your id, which is {subject}"
                ).format(name=name, subject=subject)
            ) from None
        raise NotSignedIn(
            gettext(
                "“{name}” cannot be a name in Plangate. An admin can add you, and link the account to "
                "your id, which is {subject}"
            ).format(name=name[:200], subject=subject)
        ) from None
