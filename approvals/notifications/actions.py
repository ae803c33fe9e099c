"""What people can do about notifications."""

from collections.abc import Collection
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext

from accounts.models import Role, User
from approvals.notifications.models import Batch, Delivery, Silence, Subscription
from approvals.notifications.receivers import Receiver, everyone
from ledger.db.transactions import writing
from ledger.english import english
from plans.models.in_force import in_force


def subscribe(person: User, address: str, topics: Collection[str]) -> None:
    person.require(english("be sent e-mail about gates"), Role.REVIEWER)
    if not settings.EMAIL_ENABLED:
        raise ValidationError(gettext("E-mail is not set up."))
    with writing():
        Subscription.objects.update_or_create(person=person, defaults={"address": address, "topics": sorted(topics)})


def unsubscribe(person: User) -> None:
    with writing():
        Subscription.objects.filter(person=person).delete()


def retry(admin: User, delivery_id: UUID | None = None) -> int:
    """Make another attempt now at one failing delivery, or at all. Returns how many there are."""
    admin.require(english("retry notifications"))
    failing = Delivery.objects.failing().exclude(state=Delivery.State.SENDING)
    with writing():
        chosen = failing.filter(pk=delivery_id) if delivery_id else failing
        Silence.objects.filter(line__in=chosen.values("line")).delete()
        return chosen.update(state=Delivery.State.WAITING, due_at=timezone.now())


def send_test(admin: User, receiver_key: str) -> Receiver:
    """The test takes the path of any other message, so it also shows that a worker can reach the receiver."""
    admin.require(english("send a test"))
    if (receiver := everyone(in_force().policy).get(receiver_key)) is None:
        raise ValidationError(gettext("That receiver is no longer there."))
    with writing():
        Batch.objects.filter(plan=None, deliveries__receiver=receiver.key, deliveries__due_at=None).delete()
        batch = Batch.objects.create(created_at=timezone.now())
        Delivery.objects.create(batch=batch, receiver=receiver.key, line=receiver.line, due_at=batch.created_at)
    return receiver
