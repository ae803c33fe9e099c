"""The connection over which Slack sends presses and commands. Only a server that has Slack's tokens imports this.

Each server has its own, and Slack hands an envelope to any one of them. Nothing is kept here between two envelopes.
"""

import json
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connection
from slack_sdk.errors import SlackClientError
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from approvals.notifications.channels import Busy, Undelivered, slack
from approvals.slack import blocks, commands, presses
from approvals.slack.links import Account
from ledger.db import outages
from ledger.fields import prose
from plans.threads import Lane, threads

LONGEST_PAUSE_SECONDS = 60
AT_ONCE = 4

logger = logging.getLogger(__name__)


def start() -> None:
    """In a thread, so that a Slack that is down delays no start."""
    threading.Thread(target=_connect, name="slack", daemon=True).start()


def _connect() -> None:
    """Once this has got through, the library connects again by itself whenever Slack asks or goes quiet."""
    assert settings.PLANGATE_SLACK
    socket, pause = SocketModeClient(settings.PLANGATE_SLACK.app_token, web_client=slack.client()), 1.0
    while True:
        try:
            socket.socket_mode_request_listeners = [Listener(slack.call("auth_test")["team_id"])]
            return socket.connect()
        except (Undelivered, SlackClientError, OSError) as error:
            outages.report("Slack cannot be connected to, so its buttons do nothing", error)
            time.sleep(max(pause, error.seconds if isinstance(error, Busy) else 0))
            pause = min(pause * 2, LONGEST_PAUSE_SECONDS)


class Listener:
    """Slack wants an envelope acknowledged within three seconds, so the library's threads never wait for a lock."""

    def __init__(self, workspace: str) -> None:
        self._workspace, self._lane = workspace, Lane(AT_ONCE, threads)

    def __call__(self, socket: BaseSocketModeClient, request: SocketModeRequest) -> None:
        def acknowledge(answer: dict[str, Any] | None = None) -> None:
            socket.send_socket_mode_response(SocketModeResponse(request.envelope_id, answer))

        payload = request.payload
        if request.type == "slash_commands":
            self._later(lambda: acknowledge(self._command(payload)))
        elif payload.get("type") == "view_submission":
            reason = payload["view"]["state"]["values"][blocks.REASON][blocks.REASON]["value"] or ""
            if not reason.strip():
                return acknowledge({"response_action": "errors", "errors": {blocks.REASON: "Say why."}})
            acknowledge()
            press = self._press(payload, *json.loads(payload["view"]["private_metadata"]))
            self._later(partial(presses.reject, press, reason))
        else:
            acknowledge()
            for action in payload["actions"] if payload.get("type") == "block_actions" else ():
                self._on_button(payload, action)
        return None

    def _on_button(self, payload: dict[str, Any], action: dict[str, Any]) -> None:
        gate_id, digest = action["value"].split()
        press = self._press(payload, payload["container"]["channel_id"], int(gate_id), digest)
        if action["action_id"] == blocks.APPROVE:
            self._later(partial(presses.approve, press))
        elif action["action_id"] == blocks.REJECT:
            _run(partial(presses.ask_reason, press, payload["trigger_id"]))  # it cannot wait behind decisions

    def _press(self, payload: dict[str, Any], channel: str, gate_id: int, digest: str) -> presses.Press:
        # In a channel that is shared with another organisation, `team` can be ours while the user is theirs.
        team = (payload.get("team") or {}).get("id")
        is_ours = team == payload["user"].get("team_id", team) == self._workspace
        return presses.Press(Account(self._workspace, payload["user"]["id"]), is_ours, channel, gate_id, digest)

    def _command(self, payload: dict[str, Any]) -> dict[str, Any]:
        said = "Only members of the workspace that Plangate is installed in can link an account."
        if payload["team_id"] == self._workspace:
            account = Account(self._workspace, payload["user_id"], prose(payload["user_name"]))
            said = commands.run(account, prose(payload["text"]))
        return {"response_type": "ephemeral", "text": "Plangate", "blocks": [blocks.words(said)]}

    def _later(self, job: Callable[[], None]) -> None:
        self._lane.submit(_run, job)


def _run(job: Callable[[], None]) -> None:
    try:
        job()
    except Exception:
        logger.exception("An envelope from Slack could not be acted on")
    finally:
        connection.close()
