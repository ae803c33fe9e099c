"""Deciding in Slack: see docs/guides/notifications.md."""

import os
from importlib.util import find_spec
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from approvals.notifications.slack.config import Config

_PREFIXES = {"PLANGATE_SLACK_BOT_TOKEN": "xoxb-", "PLANGATE_SLACK_APP_TOKEN": "xapp-"}


def _config() -> Config:
    if not find_spec("slack_sdk"):
        raise ImproperlyConfigured("A token for Slack is set, so install Plangate with its extra: plangate[slack].")
    bot_token, app_token = map(_token, _PREFIXES)
    return Config(bot_token, app_token, _api_url())


def _token(name: str) -> str:
    token = os.environ.get(name, "").strip()
    if not token.startswith(_PREFIXES[name]):
        raise ImproperlyConfigured(f"Slack needs {name} to be a token that starts with {_PREFIXES[name]}")
    return token


def _api_url() -> str:
    """It is TLS that proves who says that a button was pressed."""
    url = os.environ.get("PLANGATE_SLACK_API_URL") or "https://slack.com/api/"
    address = urlsplit(url)
    is_local = address.scheme == "http" and address.hostname in ("localhost", "127.0.0.1", "::1")
    if not (is_local or (address.scheme == "https" and address.hostname)):
        raise ImproperlyConfigured(f"PLANGATE_SLACK_API_URL should be an https address, and is '{url}'.")
    return url


PLANGATE_SLACK = _config() if any(map(os.environ.get, _PREFIXES)) else None
