"""Slack's Web API, through its own library."""

import re
from http.client import HTTPException
from typing import TYPE_CHECKING, Any

import httpx
from django.conf import settings

from approvals.notifications.channels import TIMEOUT_SECONDS, Busy, Refused, Undelivered
from ledger.english import english
from plans.tools.http import retry_after

if TYPE_CHECKING:
    from slack_sdk import WebClient

NOT_SET_UP = english("Slack needs PLANGATE_SLACK_BOT_TOKEN and PLANGATE_SLACK_APP_TOKEN, wherever Plangate runs.")
BUSY_SECONDS = 30

_ADVICE = {
    "not_in_channel": english("Invite the app to the channel."),
    "channel_not_found": english("Check the channel's id, and invite the app to it."),
    "missing_scope": english("Give the app the scopes of its manifest, and install it again."),
    **dict.fromkeys(
        ("invalid_auth", "token_revoked", "account_inactive"), english("Give Plangate the app's present tokens.")
    ),
}
_FINAL = ("invalid_blocks", "msg_too_long", "msg_blocks_too_long", "cant_update_message", "cant_delete_message")


class Declined(Undelivered):
    """Slack named an error that may pass, or that an operator can mend."""

    def __init__(self, code: str) -> None:
        super().__init__((english("Slack answered {code}.").format(code=code) + " " + _ADVICE.get(code, "")).strip())
        self.code = code


def client() -> "WebClient":
    if not (config := settings.PLANGATE_SLACK):
        raise Undelivered(NOT_SET_UP)
    from slack_sdk import WebClient

    # The library would send again after a broken connection, at once and unrecorded.
    return WebClient(config.bot_token, config.api_url, TIMEOUT_SECONDS, retry_handlers=[])


def call(method: str, **arguments: Any) -> Any:
    """One of `WebClient`'s methods, with its failures as `Undelivered`."""
    web = client()
    from slack_sdk.errors import SlackApiError

    try:
        return getattr(web, method)(**arguments)
    except SlackApiError as error:
        raise _refusal(error.response) from None
    except (OSError, HTTPException) as error:
        raise Undelivered(english("Slack could not be reached ({error}).").format(error=type(error).__name__)) from None


def put(channel: str, ts: str, title: str, blocks: list[dict[str, Any]]) -> str:
    """Post a message, or replace the one at `ts`, or with no blocks delete it. Returns its `ts`."""
    if not ts:
        quiet = {"unfurl_links": False, "unfurl_media": False}
        return str(call("chat_postMessage", channel=channel, text=title, blocks=blocks, **quiet)["ts"])
    try:
        if blocks:
            call("chat_update", channel=channel, ts=ts, text=title, blocks=blocks)
        else:
            call("chat_delete", channel=channel, ts=ts)
    except Declined as error:
        if error.code != "message_not_found":  # someone has deleted it, which leaves nothing out of date
            raise
    return ts


def _refusal(answer: Any) -> Undelivered:
    if getattr(answer, "status_code", None) == 429:
        # The library gives the header under two spellings, which httpx would join into one value.
        seconds = retry_after(httpx.Headers({name.lower(): value for name, value in answer.headers.items()}))
        return Busy(english("Slack asked for a pause."), BUSY_SECONDS if seconds is None else seconds)
    code = str(answer.get("error"))
    if not re.fullmatch(r"[a-z_]{1,60}", code):
        return Undelivered(english("What answered was not Slack's API."))
    return Refused(english("Slack answered {code}.").format(code=code)) if code in _FINAL else Declined(code)
