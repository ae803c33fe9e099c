"""Webhooks, signed by the Standard Webhooks scheme."""

import base64
from datetime import UTC, datetime

import httpx
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from approvals.notifications.channels import TIMEOUT_SECONDS, Busy, Gone, Undelivered
from approvals.notifications.messages import Message
from ledger.canonical import canonical
from ledger.english import english
from plans.tools.http import retry_after
from plans.tools.outcomes import Unavailable, from_environment

LEAST_SECRET_BYTES = 24
OVERLOADED, OVERLOAD_SECONDS = (429, 502, 504), 5

_NOT_BASE64 = english("The secret must be base64, with or without whsec_ before it.")


def secret_fault(secret: str) -> str | None:
    """What is wrong with a secret. One that is set only where the workers run cannot be judged elsewhere."""
    try:
        size = len(base64.b64decode(from_environment(secret).removeprefix("whsec_") + "=="))
    except Unavailable:
        return None
    except ValueError:
        return _NOT_BASE64
    if size < LEAST_SECRET_BYTES:
        return english("The secret is short enough to guess. Give it at least {least} random bytes, in base64.").format(
            least=LEAST_SECRET_BYTES
        )
    return None


def send(url: str, secret: str, message: Message) -> None:
    try:
        signer = Webhook(from_environment(secret))
    except (ValueError, EmptyWebhookSecretError):
        raise Undelivered(_NOT_BASE64) from None
    id, now, body = f"msg_{message.id.hex}", datetime.now(UTC), canonical(message.payload)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(id, now, body),
    }
    try:
        # Streamed so that the answer's body, which could be of any size, is never read.
        with httpx.stream("POST", from_environment(url), content=body, headers=headers, timeout=TIMEOUT_SECONDS) as got:
            if not got.is_success:
                raise _refusal(got)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise Undelivered(english("The address is not an http:// or https:// URL.")) from None
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise Undelivered(english("No connection could be made.")) from None
    except httpx.HTTPError as error:
        raise Undelivered(english("No answer came ({error}).").format(error=type(error).__name__)) from None


def _refusal(answer: httpx.Response) -> Undelivered:
    text = english("The receiver answered {status_code}.").format(status_code=answer.status_code)
    if answer.status_code == 410:
        return Gone(text + (" " + english("It is sent nothing more until an admin retries, or a test gets through.")))
    if (seconds := retry_after(answer.headers)) is not None:
        return Busy(text, seconds)
    return Busy(text, OVERLOAD_SECONDS) if answer.status_code in OVERLOADED else Undelivered(text)
