"""The connection over which Slack sends presses and commands. Only a server that has Slack's tokens imports this.

Each server has its own, and Slack hands an envelope to any one of them. Nothing is kept here between two envelopes.
"""

import json
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connection
from django.utils import translation
from django.utils.translation import gettext
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from approvals.notifications.channels import Busy, Undelivered, slack
from approvals.notifications.receivers import language_of_channel
from approvals.notifications.slack import blocks, commands, presses
from approvals.notifications.slack.links import Account, language_of
from ledger.db import outages
from ledger.fields import prose
from plans.models.in_force import in_force
from plans.threads import BoundedExecutor, threads

PING_SECONDS = 2
WATCH_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 60.0
AT_ONCE = 4

logger = logging.getLogger(__name__)


def start() -> None:
    """In a thread, so that a Slack that is down delays no start."""
    threading.Thread(target=_stay_connected, name="slack", daemon=True).start()


def _stay_connected() -> None:
    """The library follows Slack's requests to move. Its own mending would not back off, nor log a cause we may show."""
    assert settings.PLANGATE_SLACK
    socket = _Socket(
        settings.PLANGATE_SLACK.app_token,
        web_client=slack.client(),
        auto_reconnect_enabled=False,
        ping_interval=PING_SECONDS,
    )
    pause = WATCH_SECONDS
    while True:
        try:
            socket.mend()
            pause = WATCH_SECONDS
        except Exception as error:  # nothing would start this thread again
            cause = error if isinstance(error, Undelivered) else Undelivered(type(error).__name__)
            outages.report("Slack cannot be connected to, so its buttons do nothing", cause)
            pause = max(min(pause * 2, LONGEST_PAUSE_SECONDS), error.seconds if isinstance(error, Busy) else 0)
        time.sleep(pause)


class _Socket(SocketModeClient):
    def issue_new_wss_url(self) -> str:
        return str(slack.call("apps_connections_open", app_token=self.app_token)["url"])

    def mend(self) -> None:
        if not self.socket_mode_request_listeners:
            self.socket_mode_request_listeners.append(Listener(slack.call("auth_test")["team_id"]))
        # On a connection that was cut, the library's reader spins until five pings have failed. One is enough.
        if self.current_session and self.current_session.consecutive_check_state_error_count:
            self.disconnect()
        self.connect_to_new_endpoint()  # only if it has none
        if not self.is_connected():
            raise Undelivered("Its WebSocket could not be opened.")


class Listener:
    """Slack wants an envelope acknowledged within three seconds, so the library's threads never wait for a lock."""

    def __init__(self, workspace: str) -> None:
        self._workspace, self._executor = workspace, BoundedExecutor(AT_ONCE, threads)

    def __call__(self, socket: BaseSocketModeClient, request: SocketModeRequest) -> None:
        def acknowledge(answer: dict[str, Any] | None = None) -> None:
            socket.send_socket_mode_response(SocketModeResponse(request.envelope_id, answer))

        def ask_why() -> None:
            acknowledge({"response_action": "errors", "errors": {blocks.REASON: gettext("Say why.")}})

        payload = request.payload
        if request.type == "slash_commands":
            member, channel = payload["user_id"], payload.get("channel_id", "")
            self._later(self._in_language(member, channel, lambda: acknowledge(self._command(payload))))
        elif payload.get("type") == "view_submission":
            reason = payload["view"]["state"]["values"][blocks.REASON][blocks.REASON]["value"] or ""
            if not reason.strip():
                channel = json.loads(payload["view"]["private_metadata"])[0]
                self._later(self._in_language(payload["user"]["id"], channel, ask_why))
                return
            acknowledge()
            press = self._press(payload, *json.loads(payload["view"]["private_metadata"]))
            self._later(self._in_language(press.account.member, press.channel, partial(presses.reject, press, reason)))
        else:
            acknowledge()
            for action in payload["actions"] if payload.get("type") == "block_actions" else ():
                self._on_button(payload, action)
        return

    def _on_button(self, payload: dict[str, Any], action: dict[str, Any]) -> None:
        gate_id, digest, *suggestion = action["value"].split()
        press = self._press(payload, payload["container"]["channel_id"], int(gate_id), digest)
        for_them = partial(self._in_language, press.account.member, press.channel)
        if action["action_id"] in (blocks.APPROVE, blocks.ALLOW):
            self._later(for_them(partial(presses.approve, press._replace(suggestion="".join(suggestion)))))
        elif action["action_id"] == blocks.REJECT:
            _run(for_them(partial(presses.ask_reason, press, payload["trigger_id"])))  # it cannot wait behind decisions

    def _in_language(self, member: str, channel: str, job: Callable[[], None]) -> Callable[[], None]:
        """Only they see the answer, so it is in the language that they chose, or else in the channel's."""

        def run() -> None:
            language = "en"
            with suppress(*outages.DATABASE_ERRORS):  # the job says so itself
                chosen = language_of(Account(self._workspace, member))
                language = chosen or language_of_channel(in_force().policy, channel)
            with translation.override(language):
                job()

        return run

    def _press(self, payload: dict[str, Any], channel: str, gate_id: int, digest: str) -> presses.Press:
        # In a channel that is shared with another organisation, `team` can be ours while the user is theirs.
        team = (payload.get("team") or {}).get("id")
        is_ours = team == payload["user"].get("team_id", team) == self._workspace
        return presses.Press(Account(self._workspace, payload["user"]["id"]), is_ours, channel, gate_id, digest)

    def _command(self, payload: dict[str, Any]) -> dict[str, Any]:
        said = gettext("Only members of the workspace that Plangate is installed in can link an account.")
        if payload["team_id"] == self._workspace:
            account = Account(self._workspace, payload["user_id"], prose(payload["user_name"]))
            said = commands.run(account, prose(payload["text"]))
        return {"response_type": "ephemeral", "text": "Plangate", "blocks": [blocks.words(said)]}

    def _later(self, job: Callable[[], None]) -> None:
        self._executor.submit(_run, job)


def _run(job: Callable[[], None]) -> None:
    try:
        job()
    except Exception:
        logger.exception("An envelope from Slack could not be acted on")
    finally:
        connection.close()
