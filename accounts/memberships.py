"""Memberships of a group that end at a set time. `User.groups` leaves one out from that moment."""

from datetime import MAXYEAR, datetime

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext

from accounts.groups import cleaned_groups
from accounts.models import User
from accounts.users import changing, manager, save_access


def add_until(by: User | None, user: User, group: str, until: datetime) -> User:
    """For someone who is in the group until another time, this moves the end."""
    actor, group = manager(by), group.strip()
    if not cleaned_groups([group]):
        raise ValidationError(gettext("Name a group."))
    if user.is_agent:
        raise ValidationError(gettext("An agent never decides, so it needs no group."))
    with changing(user) as user:
        if until <= timezone.now():
            raise ValidationError(gettext("That time has passed. Choose a later one."))
        if until.year == MAXYEAR:  # in UTC, it could be off the calendar
            raise ValidationError(gettext("Enter a valid date."))
        if group in user.permanent_groups:
            message = gettext("%(name)s is already in %(group)s with no end. Take them out of it first.")
            raise ValidationError(message % {"name": user.name, "group": group})
        if user.groups_until.get(group) != until:
            user.set_groups(user.permanent_groups, user.groups_until | {group: until})
            save_access(actor, user, temporary_group=group)
    return user


def end_early(by: User | None, user: User, group: str) -> User:
    actor = manager(by)
    with changing(user) as user:
        if group in user.permanent_groups:
            message = gettext("%(name)s is in %(group)s with no end. Change their groups to take them out.")
            raise ValidationError(message % {"name": user.name, "group": group})
        if group in user.groups_until:
            user.set_groups(
                user.permanent_groups, {name: at for name, at in user.groups_until.items() if name != group}
            )
            save_access(actor, user, temporary_group=group)
    return user


def record_ends() -> datetime | None:
    """A timer. It puts each end on the record, and has approvals counted again. Returns the time of the next."""
    people = list(User.objects.exclude(temporary_groups={}).order_by("pk"))
    for person in people:
        if len(person.groups_until) < len(person.temporary_groups):
            with changing(person):
                pass  # which begins by recording what has ended
    return min((at for person in people for at in person.groups_until.values()), default=None)
