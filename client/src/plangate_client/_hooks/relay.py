"""Passing one event of a hook to Plangate."""

import json
import os
import threading
import time
from http.client import HTTPException
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple
from urllib import request
from urllib.parse import unquote, urlsplit

from plangate_client._address import is_this_machine

ASSISTANTS = ("claude-code", "codex")
SPARE_SECONDS = 5  # for the answer to arrive, once the wait is over
RETRY_SECONDS = 1.5


class NoAnswer(Exception):
    pass


class Answer(NamedTuple):
    output: dict[str, Any]
    agent: str


def route(url: str, assistant: str, wait: float) -> str:
    return f"{url.rstrip('/')}/api/v1/hooks/{assistant}?wait={wait:g}"


def relay(url: str, assistant: str, event: bytes, wait: float) -> Answer:
    """Never takes longer than `wait` and the spare seconds, however slowly a name resolves or an answer drips."""
    outcomes: SimpleQueue[Answer | Exception] = SimpleQueue()

    def work() -> None:
        try:
            outcomes.put(_send(url, assistant, event, time.monotonic() + wait))
        except Exception as error:
            outcomes.put(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=wait + SPARE_SECONDS)
    except Empty:
        raise NoAnswer(f"Plangate did not answer in time, at {url}.") from None
    if isinstance(outcome, Exception):
        raise outcome if isinstance(outcome, NoAnswer) else NoAnswer(f"Plangate cannot be asked at {url}: {outcome}")
    return outcome


def _send(url: str, assistant: str, event: bytes, ends: float) -> Answer:
    token = os.environ.get("PLANGATE_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise NoAnswer(
            "Set PLANGATE_TOKEN to an agent's token. `plangate user add NAME --role agent --token` prints one."
        )
    opener, headers = _opener(url), {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    gives_up = None
    while True:
        address = route(url, assistant, round(max(ends - time.monotonic(), 0), 1))
        try:
            with opener.open(request.Request(address, event, headers)) as response:  # noqa: S310 - HTTP only
                return _read(url, response.status, response.headers["Plangate-Agent"], response.read())
        except (OSError, HTTPException):  # an event may be sent twice: a call is let through once
            gives_up = gives_up or time.monotonic() + RETRY_SECONDS
            if time.monotonic() > gives_up:
                raise
            time.sleep(0.25)


def _opener(url: str) -> request.OpenerDirector:
    """One that follows no redirect, which would take the token along."""
    parts, opener = urlsplit(url), request.OpenerDirector()
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise NoAnswer(f"Plangate's address should begin with http:// or https://, and is '{url}'.")
    opener.add_handler(request.HTTPHandler())
    if not is_this_machine(parts.hostname):
        opener.add_handler(request.ProxyHandler())
    if parts.scheme == "https":
        opener.add_handler(request.HTTPSHandler())
    opener.add_handler(request.UnknownHandler())
    return opener


def _read(url: str, status: int, agent: str | None, body: bytes) -> Answer:
    """An empty answer lets a call go on, so it counts only with Plangate's header."""
    try:
        data = json.loads(body)
    except ValueError:
        data = None
    if isinstance(data, dict) and status == 200 and agent:
        return Answer(data, unquote(agent))
    if isinstance(data, dict) and status >= 400 and "message" in data:
        raise NoAnswer(f"Plangate answered {status}: {data['message']}")
    raise NoAnswer(f"{url} answered {status}, but not as Plangate does.")
