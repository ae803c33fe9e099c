"""Chat, through Apprise."""

import logging

from approvals.notifications.channels import Undelivered
from approvals.notifications.messages import Message
from ledger.english import english
from plans.tools.outcomes import from_environment

# Their warnings quote addresses, and a chat address is a credential.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


def send(address: str, message: Message) -> None:
    try:
        import apprise
    except ImportError:
        raise Undelivered(
            english("Chat needs Apprise. Install Plangate with its extra, as plangate[notify].")
        ) from None
    # With a time limit of its own, Apprise would send from one pool, which a receiver that hangs could fill.
    asset = apprise.AppriseAsset(
        app_id="Plangate", app_desc="Plangate", async_mode=False, service_timeout=0, http_redirects=False
    )
    services = apprise.Apprise(asset=asset)
    if not services.add(from_environment(address)):
        raise Undelivered(english("Apprise cannot use this address."))
    text, markdown = apprise.NotifyFormat.TEXT, apprise.NotifyFormat.MARKDOWN
    # For a service that takes only Markdown, Apprise would put backslashes into the links of a plain text.
    needs_markdown = any(service.resolve_format(text) == markdown for service in services)
    body, body_format = (message.markdown, markdown) if needs_markdown else (message.text, text)
    with services.notify(body, message.title, body_format=body_format) as result:
        if not result:
            raise Undelivered(english("The service could not be reached, or refused the message."))
