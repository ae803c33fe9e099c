"""Telling a person by e-mail that their passkeys have changed. The pages tell them in any case."""

import logging
from uuid import uuid4

from django.conf import settings
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext, gettext_lazy

from accounts.models import Passkey
from approvals.notifications.channels import Undelivered, mail
from approvals.notifications.messages import Message, link
from approvals.notifications.models import Subscription

logger = logging.getLogger(__name__)


_CHANGES = {
    "added": (
        gettext_lazy("Plangate: a passkey was added"),
        gettext_lazy("The passkey {key} of your account {name} was added."),
    ),
    "confirmed": (
        gettext_lazy("Plangate: a passkey was confirmed"),
        gettext_lazy("The passkey {key} of your account {name} was confirmed."),
    ),
    "removed": (
        gettext_lazy("Plangate: a passkey was removed"),
        gettext_lazy("The passkey {key} of your account {name} was removed."),
    ),
}


def tell_owner(key: Passkey, what: str, **_: object) -> None:
    """Receives `accounts.signals.passkey_changed`."""
    if not (settings.EMAIL_ENABLED and (subscription := Subscription.objects.filter(person=key.user).first())):
        return
    with translation.override(key.user.language or "en"):  # someone else may have made the change
        title, news = _CHANGES[what]
        advice = gettext("If you did not expect that, check your passkeys and tell the operator:")
        text = f"{news.format(key=key, name=key.user.name)}\n{advice}\n{link(reverse('account'))}"
        try:
            mail.send(subscription.address, Message(uuid4(), str(title), text, {}))
        except Undelivered as error:
            logger.warning("%s was not told by e-mail that a passkey was %s. %s", key.user.name, what, error)
