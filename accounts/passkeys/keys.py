"""Whose a passkey is, and whether it counts. `by` is None for the operator at the command line.

An admin can sign in as anyone, with a link. So a sign-in alone never makes a key that counts.
"""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext

from accounts import signals
from accounts.models import Passkey, User
from accounts.passkeys.ceremonies import Signature
from accounts.users import manager
from ledger.append import RUNTIME, record
from ledger.assertions import Statement
from ledger.db.transactions import lock, writing
from ledger.fields import prose

MOST_KEYS, LONGEST_LABEL = 10, 60


def enrol(person: User, key: Passkey, label: str, with_key: int | None = None) -> Passkey:
    """A further key is added `with_key`, which has just signed for that, and counts if that one does."""
    with writing():
        lock("users")
        existing = {each.pk: each for each in person.passkeys.usable()}
        earlier = existing.get(with_key or 0)
        if existing and not earlier:
            raise ValidationError(gettext("A further passkey needs one that you already have. Start again."))
        if len(existing) >= MOST_KEYS:
            raise ValidationError(gettext("You can have {most} passkeys. Remove one first.").format(most=MOST_KEYS))
        if Passkey.objects.filter(Q(credential_id=key.credential_id) | Q(fingerprint=key.fingerprint)).exists():
            raise ValidationError(gettext("That passkey has been enrolled before."))
        key.user, key.label = person, prose(label).strip()[:LONGEST_LABEL] or "Passkey"
        key.vouchers = sorted({*person.vouchers, *(earlier.vouchers if earlier and not earlier.counts else ())})
        key.created_at = timezone.now()
        if earlier and earlier.counts:
            key.confirmed_at, key.confirmed_by = key.created_at, person.name
        key.save()
        origin = {"with_key": earlier and earlier.fingerprint, "vouchers": key.vouchers, "confirmed": key.counts}
        record("passkey.added", person.name, **_about(key), key=key.public_key, **origin)
    signals.passkey_changed.send(Passkey, key=key, what="added")
    return key


def confirmation(key: Passkey) -> Statement:
    return {"type": "confirmation", "name": key.user.name, "key": key.public_key}


def obstacle(person: User, key: Passkey) -> str | None:
    """Why the person may not confirm the key, whatever they sign with."""
    if key.user_id == person.pk:
        return gettext("Someone else must confirm your passkey.")
    if person.name in key.vouchers:
        return gettext("It was enrolled with a sign-in that came through you, so someone else must confirm it.")
    return None


def confirm(key: Passkey, signature: Signature | None) -> None:
    """With no signature, it is the operator's word."""
    with writing():
        lock("users")
        key = Passkey.objects.select_related("user").get(pk=key.pk)
        if key.removed_at:
            raise ValidationError(gettext("That passkey has been removed."))
        actor, signed = _confirmer(key, signature) if signature else (RUNTIME, {})
        if key.confirmed_at:
            return
        key.confirmed_at, key.confirmed_by = timezone.now(), actor
        key.save(update_fields=["confirmed_at", "confirmed_by"])
        record("passkey.confirmed", actor, **_about(key), **signed)
    signals.passkey_changed.send(Passkey, key=key, what="confirmed")


def remove(by: User | None, key: Passkey) -> None:
    """Needs no key, since it may be lost. Unused approvals that it signed are counted again."""
    actor = by.name if by and by.pk == key.user_id else manager(by)
    with writing():
        lock("users")
        if not Passkey.objects.filter(pk=key.pk, removed_at=None).update(removed_at=timezone.now(), removed_by=actor):
            return
        signals.changing.send(User, user=key.user)
        record("passkey.removed", actor, **_about(key), vouchers=sorted(by.vouchers) if by else [])
    signals.changed.send(User, user=key.user)
    signals.passkey_changed.send(Passkey, key=key, what="removed")


def _confirmer(key: Passkey, signature: Signature) -> tuple[str, dict[str, Any]]:
    own = Passkey.objects.select_related("user").get(pk=signature.key.pk)
    if cause := obstacle(own.user, key):
        raise PermissionDenied(cause)
    if not (own.counts and own.user.is_active and (assertion := signature.of(confirmation(key)))):
        raise PermissionDenied(gettext("Only a passkey that has itself been confirmed can confirm another."))
    return own.user.name, {"passkey": assertion}


def _about(key: Passkey) -> dict[str, Any]:
    return {"name": key.user.name, "fingerprint": key.fingerprint}
