"""Adding and changing users. `by` is the admin who asks, or None for the operator at the command line."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.utils.translation import gettext, pgettext

from accounts import signals
from accounts.credentials import vouchers_for
from accounts.groups import cleaned_groups
from accounts.models import Role, SignInLink, User
from accounts.sessions import end_sessions
from accounts.user_changes import groups_last_held_until_a_date
from ledger.append import RUNTIME, record, rfc3339
from ledger.canonical import digest
from ledger.db.transactions import lock, writing
from ledger.english import english


def manager(by: User | None) -> str:
    """The name under which a change to users is recorded, once it is known to be allowed."""
    if by is None:
        return RUNTIME
    by.require(english("manage users"))
    return by.name


def add_user(
    by: User | None,
    name: str,
    role: str,
    groups: Iterable[str] = (),
    password: str | None = None,
    *,
    sso: tuple[str, str] = ("", ""),
) -> User:
    """`sso` is the provider's issuer and its id for the person."""
    actor = manager(by)
    user = User(name=User.normalize_username(name), role=role, permanent_groups=cleaned_groups(groups))
    user.sso_issuer, user.sso_subject = sso
    if password is not None:
        if user.is_agent:
            raise ValidationError({"password": gettext("An agent signs in with a token, not a password.")})
        validate_password(password, user)
    user.set_password(password)
    user.sign_in_vouchers = vouchers_for(by, user)
    user.clean_fields()
    with writing():
        lock("users")
        if User.objects.filter(name__iexact=user.name).exists():
            raise ValidationError(gettext("The name '{user}' is taken.").format(user=user.name), code="name_taken")
        user.save()
        origin = {"sso_subject": user.sso_subject} if user.uses_sso else {}
        record("user.added", actor, name=user.name, role=user.role, groups=user.groups, **origin)
    return user


def access_digest(user: User) -> str:
    return digest([user.role, user.groups])


def change_user(
    by: User | None,
    user: User,
    *,
    role: str | None = None,
    groups: Iterable[str] | None = None,
    permanent: Collection[str] = (),
    is_active: bool | None = None,
    shown: str = "",
) -> User:
    """`shown` is the `access_digest` of the user as a form showed them.

    Among `groups`, a temporary one stays so. Those in `permanent` are given with no end.
    """
    actor = manager(by)
    with changing(user) as user:
        if shown and shown != access_digest(user):
            message = gettext(
                "Nothing was saved, because {name} was changed since you opened this. They are now {role}, in {groups}."
            )
            groups_now = pgettext("between names", ", ").join(user.groups) or gettext("no group")
            message = message.format(name=user.name, role=Role(user.role).label.lower(), groups=groups_now)
            raise ValidationError(message, code="stale")
        if role or groups is not None or permanent:
            user.refuse_if_sso(
                gettext("{name} uses single sign-on, and cannot have a role or groups other than the provider's.")
            )
        was_admin, was_agent = user.is_admin and user.is_active, user.is_agent
        if is_active not in (None, user.is_active):
            end_sessions(user)  # also on the way back in, for any that a sign-in made as they were deactivated
        user.role = role or user.role
        if groups is not None or permanent:
            names = user.groups if groups is None else cleaned_groups(groups)
            _set_groups(user, set(names), set(cleaned_groups(permanent)), is_list_current=bool(shown))
        user.is_active = user.is_active if is_active is None else is_active
        user.clean_fields()
        if user.is_agent != was_agent:
            raise ValidationError(gettext("An agent cannot become a person, nor a person an agent. Add a new user."))
        others = User.objects.filter(role=Role.ADMIN, is_active=True).exclude(pk=user.pk)
        if was_admin and not (user.is_admin and user.is_active) and not others.exists():
            raise ValidationError(gettext("This is the only active admin. Add another first."))
        if not user.is_active:
            SignInLink.objects.filter(user=user).delete()
        save_access(actor, user)
    return user


def _set_groups(user: User, names: set[str], permanent: set[str], *, is_list_current: bool) -> None:
    """A list that was read before a temporary membership ended must not bring it back with no end."""
    joining = names - permanent - set(user.groups)
    if joining and not is_list_current and (ended := sorted(joining & groups_last_held_until_a_date(user.name))):
        message = english(
            "Nothing was saved, because the time of {name} in {group} has ended. Leave it out of `groups`, "
            "or name it in `permanent` to put them in it with no end."
        )
        raise ValidationError(message.format(name=user.name, group=ended[0]), code="membership_ended")
    until = {group: at for group, at in user.groups_until.items() if group in names}
    user.set_groups((names - set(until)) | permanent, until)


@contextmanager
def changing(user: User) -> Iterator[User]:
    """A transaction in which to change the user's role or groups. It gives them as they now stand."""
    with writing():
        lock("users")
        user = User.objects.get(pk=user.pk)
        record_ended_memberships(user)
        yield user
    signals.changed.send(User, user=user)


def record_ended_memberships(user: User) -> bool:
    """Call it before any other change, whose event would seem to have ended them. Returns whether there were any."""
    if ended := {group: at for group, at in user.temporary_groups.items() if group not in user.groups_until}:
        user.set_groups(user.permanent_groups, user.groups_until)
        save_access(RUNTIME, user, ended=ended)
    return bool(ended)


def save_access(actor: str, user: User, **more: object) -> None:
    """Call it under the lock on users, and send `signals.changed` after the commit."""
    user.save(update_fields=["role", "permanent_groups", "temporary_groups", "is_active"])
    signals.changing.send(User, user=user)
    record_change(actor, user, **more)


def record_change(actor: str, user: User, **more: object) -> None:
    if user.groups_until:
        more["groups_until"] = {group: rfc3339(at) for group, at in user.groups_until.items()}
    record("user.changed", actor, name=user.name, role=user.role, groups=user.groups, active=user.is_active, **more)
