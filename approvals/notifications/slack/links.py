"""Linking a Slack account: Plangate shows a code, the account sends it, and the same browser confirms whose it was.

No address or code that another person hands over can link their account, since a link begins and ends in its owner's
browser. Someone who is talked out of their code is shown the account that used it.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone
from django.utils.translation import gettext

from accounts import signals
from accounts.models import Role, User
from accounts.users import manager
from approvals.notifications.slack.models import SlackCode, SlackLink
from ledger.append import RUNTIME, record
from ledger.canonical import sha256
from ledger.db.transactions import lock, writing
from ledger.english import english

CODE_LASTS = timedelta(minutes=10)
_LETTERS = "ABCDEFGHJKMNPQRSTVWXYZ23456789"


class Account(NamedTuple):
    workspace: str
    member: str
    name: str = ""


def begin(person: User) -> str:
    """Returns the code, which replaces any earlier one."""
    person.require(english("link a Slack account"), Role.REVIEWER)
    code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(3))
    with writing():
        lock("slack")
        SlackCode.objects.filter(person=person).delete()
        SlackCode.objects.create(person=person, hash=sha256(code), expires_at=timezone.now() + CODE_LASTS)
    return code


def pending(code: str) -> SlackCode | None:
    live = SlackCode.objects.filter(expires_at__gt=timezone.now()).select_related("person")
    return live.filter(hash=sha256(code.upper())).first()


def answer(code: str, account: Account) -> User:
    """Note which account sent the code. Returns the person who must now confirm it."""
    with writing(urgent=True):
        lock("slack")
        if (found := pending(code)) is None:
            raise ValidationError(gettext("That code is wrong, or has expired. Get another on your account page."))
        if found.member in ("", account.member):
            _require_free(account, found.person)
            found.workspace, found.member, found.name = account
            found.save()
            return found.person
        found.delete()
    raise ValidationError(gettext("Another Slack account has sent that code too, so it is cancelled. Get a new one."))


def confirm(person: User, code: str, member: str) -> SlackLink:
    """`member` is the account that the page showed."""
    person.require(english("link a Slack account"), Role.REVIEWER)
    with _unlinking() as remove:
        found = pending(code)
        if not (found and member and (found.person_id, found.member) == (person.pk, member)):
            raise ValidationError(gettext("That code no longer stands, and nothing was linked. Start again."))
        account = Account(found.workspace, found.member, found.name)
        _require_free(account, person)
        for old in {*SlackLink.objects.filter(person=person), *_links_of(account)}:
            remove(old, person.name)
        found.delete()
        vouchers = sorted(person.vouchers)
        record("slack.linked", person.name, name=person.name, **_named(account), vouchers=vouchers)
        User.objects.filter(pk=person.pk).update(chat_linked_at=timezone.now())
        return SlackLink.objects.create(
            person=person,
            **account._asdict(),
            vouchers=vouchers,
            sso_subject=person.sso_subject,
            created_at=timezone.now(),
        )


def unlink(by: User, person: User) -> None:
    """Also drops a link in the making. An admin may unlink anyone."""
    actor = by.name if by.pk == person.pk else manager(by)
    with _unlinking() as remove:
        SlackCode.objects.filter(person=person).delete()
        for link in SlackLink.objects.filter(person=person):
            remove(link, actor)


def unlink_everyone() -> None:
    with _unlinking() as remove:
        SlackCode.objects.all().delete()
        for link in SlackLink.objects.select_related("person"):
            remove(link, RUNTIME)


def disown(account: Account) -> None:
    """Unlink from Slack's side, for someone who was talked into sending another person's code."""
    with _unlinking() as remove:
        SlackCode.objects.filter(workspace=account.workspace, member=account.member).delete()
        for link in _links_of(account):
            remove(link, link.person.name, via="chat")


def language_of(account: Account) -> str:
    """The one that its person has chosen, if it is linked and they have."""
    return next((link.person.language for link in _links_of(account)), "")


def person_behind(account: Account) -> User:
    """Whose decision a press is, with the vouchers of their link."""
    links = SlackLink.objects.standing().select_related("person")
    if (link := links.filter(workspace=account.workspace, member=account.member).first()) is None:
        raise Unlinked(
            gettext("Your Slack account is not linked to Plangate. Link it on your account page, and press again.")
        )
    person = link.person
    if not person.is_active:
        raise PermissionDenied(gettext("Your account in Plangate is deactivated."))
    if person.uses_sso and not _was_admitted_lately(person):
        raise Unlinked(gettext("You use single sign-on, and your last sign-in has run out. Sign in, and press again."))
    person.vouchers = link.vouchers
    return person


class Unlinked(PermissionDenied):
    """The person can mend it from their account page."""


def _was_admitted_lately(person: User) -> bool:
    """Only a sign-in tells whether the provider has dropped someone, so a link works no longer than a session."""
    sso = settings.PLANGATE_OIDC
    return bool(sso and person.last_login and timezone.now() < person.last_login + sso.session)


def _links_of(account: Account) -> list[SlackLink]:
    return list(SlackLink.objects.filter(workspace=account.workspace, member=account.member))


def _require_free(account: Account, person: User) -> None:
    """One Slack account for two people would let one hand make a quorum."""
    others = SlackLink.objects.standing().exclude(person=person)
    if others.filter(workspace=account.workspace, member=account.member).exists():
        raise ValidationError(
            gettext("That Slack account is linked to someone else. Send /plangate unlink from it first.")
        )


@contextmanager
def _unlinking() -> Iterator[Callable[..., None]]:
    """A transaction in which links can be removed. Gates are counted again once it has let go of its locks."""
    people = []

    def remove(link: SlackLink, actor: str, **more: str) -> None:
        people.append(link.person)
        _remove(link, actor, **more)

    with writing(urgent=True):
        lock("slack")
        yield remove
    for person in people:
        signals.changed.send(User, user=person)


def _remove(link: SlackLink, actor: str, **more: str) -> None:
    """The approvals that came through it, and have not been used, stop counting."""
    account = Account(link.workspace, link.member, link.name)
    link.delete()
    User.objects.filter(pk=link.person_id).update(chat_linked_at=None)
    signals.changing.send(User, user=link.person)
    record("slack.unlinked", actor, name=link.person.name, **_named(account), **more)


def _named(account: Account) -> dict[str, str]:
    return {"workspace": account.workspace, "member": account.member, "slack_name": account.name}
