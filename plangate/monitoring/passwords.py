"""Keeping the passwords in Plangate's own settings out of what it prints."""

import os
import re
from urllib.parse import unquote

HIDDEN = "***"

_SECRETS = ("PGPASSWORD", "PLANGATE_OIDC_CLIENT_SECRET", "PLANGATE_SLACK_BOT_TOKEN", "PLANGATE_SLACK_APP_TOKEN")
_URLS = ("DATABASE_URL", "CELERY_BROKER_URL", "EMAIL_URL")
# Not `urlsplit`: a URL that cannot be parsed is the one most likely to be quoted in an error.
_PASSWORDS = (re.compile(r"^(?:\w[\w+.-]*:/+)?[^:]*:(.+)@"), re.compile(r"password=([^&\s]+)"))


def without_passwords(text: str) -> str:
    for password in sorted(_passwords(), key=len, reverse=True):
        text = text.replace(password, HIDDEN)
    return text


def _passwords() -> set[str]:
    urls = [url for name in _URLS for url in os.environ.get(name, "").split(";")]
    found = {password for url in urls for pattern in _PASSWORDS for password in pattern.findall(url)}
    found = {password for password in found if not password.startswith("//")}  # a user with no password
    # A parser cuts an unescaped password at these characters, and then quotes a piece as the host or the port.
    pieces = {piece for password in found for piece in re.split(r"[/?#@:\[\]]", password) if len(piece) > 2}
    given = {os.environ.get(name, "") for name in _SECRETS} - {""}
    return given | found | pieces | {unquote(password) for password in found}
