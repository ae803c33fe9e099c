"""A real SMTP server, and the parts of a policy that the tests share."""

import base64
import email
import email.policy

from aiosmtpd.controller import Controller

from tests.support.services import free_port

SECRET = f"whsec_{base64.b64encode(b'a secret for signing in tests').decode()}"


class Mailbox:
    """Keeps what it is sent, unless `refusal` is an SMTP answer, or `address_refusal`."""

    def __init__(self):
        self.mails, self.refusal, self.address_refusal = [], None, None
        self.controller = Controller(self, hostname="127.0.0.1", port=free_port(), ready_timeout=30)
        self.port = self.controller.port

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not self.address_refusal:
            envelope.rcpt_tos.append(address)
        return self.address_refusal or "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.refusal:
            return self.refusal
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients = envelope.rcpt_tos
        self.mails.append(mail)
        return "250 OK"

    def take(self):
        """Whom the mails since the last call went to, in order of name."""
        taken, self.mails = self.mails, []
        return sorted(address.partition("@")[0] for mail in taken for address in mail.recipients)


def hook(outside, path="/hook", **fields):
    return {"webhook": outside.url(path), "secret": SECRET, **fields}


def chat(outside, path="/chat", **fields):
    return {"apprise": outside.url(path).replace("http://", "json://"), **fields}


def needs(group, **fields):
    return [{"id": "payments", "tool": "pay", "require": {"group": group, **fields}}]


def events(outside, path="/hook"):
    """The types of event in each webhook that has arrived."""
    return [[event["type"] for event in call.args["data"]["events"]] for call in outside.calls_to(path)]
