"""How the receivers are doing."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from accounts.models import User
from approvals.notifications.models import Delivery, Silence, Subscription
from approvals.notifications.receivers import Receiver, Subscriber, everyone, listed
from ledger.english import english
from plans.models.in_force import in_force

MOST_FAILURES = 50
SOON = timedelta(seconds=10)


class Row(NamedTuple):
    receiver: Receiver | None  # None once it has left the policy or stopped its e-mail
    delivery: Delivery | None


@dataclass(frozen=True)
class Health:
    receivers: list[Row]  # the policy's and the admin's own e-mail, each with its latest delivery
    failures: list[Row]
    failure_count: int
    switched_off: set[str]  # lines
    is_changing: bool
    now: datetime


def bounced_mail(person: User) -> Delivery | None:
    """The last e-mail that was tried for a subscriber, if it failed."""
    if not (settings.EMAIL_ENABLED and Subscription.objects.filter(person=person).exists()):
        return None
    tried = Delivery.objects.filter(receiver=Subscriber.key_of(person), tried_at__isnull=False)
    last = tried.order_by("-batch").first()
    return last if last and last.error else None


def health(admin: User) -> Health:
    admin.require(english("see deliveries"))
    policy, now = in_force().policy, timezone.now()
    known = everyone(policy)
    shown = [*listed(policy), *filter(None, [known.get(Subscriber.key_of(admin))])]
    deliveries = Delivery.objects.exclude(state=Delivery.State.DROPPED).order_by("-batch")
    failing = deliveries.failing().select_related("batch__plan")
    return Health(
        receivers=[Row(receiver, deliveries.filter(receiver=receiver.key).first()) for receiver in shown],
        failures=[Row(known.get(delivery.receiver), delivery) for delivery in failing[:MOST_FAILURES]],
        failure_count=failing.count(),
        switched_off=Silence.objects.switched_off(),
        is_changing=deliveries.filter(Q(state=Delivery.State.SENDING) | Q(due_at__lte=now + SOON)).exists(),
        now=now,
    )
