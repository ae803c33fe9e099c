import re
from types import SimpleNamespace

import pytest
from slack_sdk.socket_mode.request import SocketModeRequest

from approvals.notifications.slack import socket_mode
from approvals.notifications.slack.config import Config
from tests.approvals.notifications.slack.support import policy
from tests.support.slack import APP_TOKEN, BOT_TOKEN, WORKSPACE, Slack


@pytest.fixture
def slack(api, settings):
    with Slack() as slack:
        settings.PLANGATE_SLACK = Config(BOT_TOKEN, APP_TOKEN, slack.url)
        api.apply_policy(**policy())
        yield slack
    assert slack.faults == []


@pytest.fixture
def deliver(slack, monkeypatch):
    """Hands a payload to the listener, in this thread. Returns what came with the acknowledgement."""
    listener = socket_mode.Listener(WORKSPACE)
    monkeypatch.setattr(socket_mode, "_run", lambda job: job())
    monkeypatch.setattr(listener, "_later", lambda job: job())

    def deliver(payload, attempt=0):
        acks = []
        request = SocketModeRequest.from_dict(slack.envelope(payload, attempt))
        listener(SimpleNamespace(send_socket_mode_response=acks.append), request)
        [ack] = acks
        return ack.payload

    return deliver


@pytest.fixture
def get_code():
    def get_code(browser):
        return re.search(r"/plangate (link [\w-]+)", browser.post("/accounts/slack/", follow=True).text)[1]

    return get_code


@pytest.fixture
def link(api, slack, deliver, get_code):
    def link(name, member, browser=None):
        browser = browser or api.signed_in(name)
        deliver(slack.command(member, get_code(browser)))
        assert "is linked" in browser.post("/accounts/slack/confirm/", {"member": member}, follow=True).text

    return link


@pytest.fixture
def press(slack, deliver):
    """Returns what the presser alone was told, if anything."""

    def press(message, label, user, **sender):
        slack.private.clear()
        deliver(slack.press(message, label, user, **sender))
        assert [each.user for each in slack.private] in ([], [user])
        return slack.private[0].text if slack.private else None

    return press
