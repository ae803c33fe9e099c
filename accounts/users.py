"""Adding and changing users. `by` is the admin who asks, or None for the operator at the command line."""

from collections.abc import Iterable

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from accounts.models import Role, SignInLink, User
from ledger.append import RUNTIME, record
from ledger.transactions import lock, writing


def manager(by: User | None) -> str:
    """The name under which a change to users is recorded, once it is known to be allowed."""
    if by is None:
        return RUNTIME
    by.require("manage users")
    return by.name


def add_user(by: User | None, name: str, role: str, groups: Iterable[str] = (), password: str | None = None) -> User:
    actor = manager(by)
    user = User(name=User.normalize_username(name), role=role, groups=_cleaned(groups))
    if password is not None:
        if user.is_agent:
            raise ValidationError({"password": "An agent signs in with a token, not a password."})
        validate_password(password, user)
    user.set_password(password)
    user.clean_fields()
    with writing():
        lock("users")
        if User.objects.filter(name__iexact=user.name).exists():
            raise ValidationError(f"The name '{user.name}' is taken.", code="name_taken")
        user.save()
        record("user.added", actor, name=user.name, role=user.role, groups=user.groups)
    return user


def change_user(
    by: User | None,
    user: User,
    *,
    role: str | None = None,
    groups: Iterable[str] | None = None,
    is_active: bool | None = None,
) -> User:
    actor = manager(by)
    with writing():
        lock("users")
        user = User.objects.get(pk=user.pk)
        was_admin, was_agent = user.is_admin and user.is_active, user.is_agent
        user.role = role or user.role
        user.groups = user.groups if groups is None else _cleaned(groups)
        user.is_active = user.is_active if is_active is None else is_active
        user.clean_fields()
        if user.is_agent != was_agent:
            raise ValidationError("An agent cannot become a person, nor a person an agent. Add a new user.")
        others = User.objects.filter(role=Role.ADMIN, is_active=True).exclude(pk=user.pk)
        if was_admin and not (user.is_admin and user.is_active) and not others.exists():
            raise ValidationError("This is the only active admin. Add another first.")
        user.save(update_fields=["role", "groups", "is_active"])
        if not user.is_active:
            SignInLink.objects.filter(user=user).delete()
        record("user.changed", actor, name=user.name, role=user.role, groups=user.groups, active=user.is_active)
    return user


def _cleaned(groups: Iterable[str]) -> list[str]:
    names = sorted({name.strip() for name in groups} - {""})
    if any(len(name) > 128 or "," in name or not name.isprintable() for name in names):
        raise ValidationError({"groups": "A group's name is up to 128 printable characters, with no comma."})
    return names
