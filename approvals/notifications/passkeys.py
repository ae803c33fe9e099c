"""Telling a person by e-mail that their passkeys have changed. The pages tell them in any case."""

import logging
from uuid import uuid4

from django.conf import settings
from django.urls import reverse

from accounts.models import Passkey
from approvals.notifications.channels import Undelivered, mail
from approvals.notifications.messages import Message, link
from approvals.notifications.models import Subscription

logger = logging.getLogger(__name__)


def tell_owner(key: Passkey, what: str, **_: object) -> None:
    """Receives `accounts.signals.passkey_changed`."""
    if not (settings.EMAIL_ENABLED and (subscription := Subscription.objects.filter(person=key.user).first())):
        return
    text = (
        f"The passkey {key} of your account {key.user.name} was {what}.\n"
        f"If you did not expect that, check your passkeys and tell the operator:\n{link(reverse('account'))}"
    )
    try:
        mail.send(subscription.address, Message(uuid4(), f"Plangate: a passkey was {what}", text, {}))
    except Undelivered as error:
        logger.warning("%s was not told by e-mail that a passkey was %s. %s", key.user.name, what, error)
