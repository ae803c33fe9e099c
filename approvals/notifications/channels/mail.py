"""E-mail, through Django. Plain text only."""

import smtplib
from email.utils import parseaddr

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.urls import reverse
from django.utils.translation import gettext

from approvals.notifications.channels import TIMEOUT_SECONDS, Refused, Undelivered
from approvals.notifications.messages import Message, link
from ledger.english import english


def send(address: str, message: Message) -> None:
    if not settings.EMAIL_ENABLED:
        raise Undelivered(english("EMAIL_URL is not set where the worker runs."))
    footer = (
        gettext("Opening a link decides nothing. To change what you are sent:") + f"\n{link(reverse('notifications'))}"
    )
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    mail = EmailMessage(
        message.title,
        f"{message.text}\n\n-- \n{footer}\n",
        to=[address],
        headers={"Message-ID": f"<{message.id}@{domain}>", "Auto-Submitted": "auto-generated"},
        connection=get_connection(timeout=TIMEOUT_SECONDS),
    )
    try:
        mail.send()
    except smtplib.SMTPRecipientsRefused as error:
        [(code, _)] = error.recipients.values()
        raise _refusal(
            code, english("The mail server refused the person's address with {code}.").format(code=code)
        ) from None
    except smtplib.SMTPAuthenticationError as error:
        raise _refusal(
            error.smtp_code, english("The mail server refused the user name or password in EMAIL_URL.")
        ) from None
    except smtplib.SMTPResponseException as error:
        raise _refusal(
            error.smtp_code, english("The mail server answered {smtp_code}.").format(smtp_code=error.smtp_code)
        ) from None
    except OSError as error:
        raise Undelivered(
            english("The mail server could not be used ({error}).").format(error=type(error).__name__)
        ) from None


def _refusal(code: int, text: str) -> Undelivered:
    """SMTP's 4xx means later, as in greylisting, and its 5xx never."""
    return Refused(text) if 500 <= code < 600 else Undelivered(text)
