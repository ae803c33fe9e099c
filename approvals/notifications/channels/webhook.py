"""Webhooks, signed by the Standard Webhooks scheme."""

from datetime import UTC, datetime

import httpx
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from approvals.notifications.channels import TIMEOUT_SECONDS, Undelivered
from approvals.notifications.messages import Message
from ledger.canonical import canonical
from plans.worker.tools.outcomes import from_environment


def send(url: str, secret: str, message: Message) -> None:
    try:
        signer = Webhook(from_environment(secret))
    except (ValueError, EmptyWebhookSecretError):
        raise Undelivered("The secret must be base64, with or without whsec_ before it.") from None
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
                raise Undelivered(f"The receiver answered {got.status_code}.")
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise Undelivered("The address is not an http:// or https:// URL.") from None
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise Undelivered("No connection could be made.") from None
    except httpx.HTTPError as error:
        raise Undelivered(f"No answer came ({type(error).__name__}).") from None
