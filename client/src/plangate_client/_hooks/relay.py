"""Passing one event of a hook to Plangate."""

import json
import os
import threading
import time
from urllib.parse import unquote, urlsplit

from plangate_client._hooks import Json
from plangate_client._hooks.post import post
from plangate_client._trace import trace_headers

ASSISTANTS = ("claude-code", "codex")
SPARE_SECONDS = 5  # for the answer to arrive, once the wait is over
RETRY_SECONDS = 1.5


class NoAnswer(Exception):
    pass


Answer = tuple[dict[str, Json], str]  # what the hook prints, and the agent's name


def route(url: str, assistant: str, wait: float) -> str:
    return f"{url.rstrip('/')}/api/v1/hooks/{assistant}?wait={wait:g}"


def relay(url: str, assistant: str, event: bytes, wait: float) -> Answer:
    """Never takes longer than `wait` and the spare seconds, however slowly a name resolves or an answer drips."""
    outcomes: list[Answer | Exception] = []

    def work() -> None:
        try:
            outcomes.append(_send(url, assistant, event, time.monotonic() + wait))
        except Exception as error:
            outcomes.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(wait + SPARE_SECONDS)
    if not outcomes:
        raise NoAnswer(f"Plangate did not answer in time, at {url}.")
    if isinstance(outcome := outcomes[0], Exception):
        raise outcome if isinstance(outcome, NoAnswer) else NoAnswer(f"Plangate cannot be asked at {url}: {outcome}")
    return outcome


def _send(url: str, assistant: str, event: bytes, ends: float) -> Answer:
    token = os.environ.get("PLANGATE_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise NoAnswer(
            "Set PLANGATE_TOKEN to an agent's token. `plangate user add NAME --role agent --token` prints one."
        )
    if (parts := urlsplit(url)).scheme not in ("http", "https") or not parts.hostname:
        raise NoAnswer(f"Plangate's address should begin with http:// or https://, and is '{url}'.")
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", **trace_headers()}
    gives_up = None
    while True:
        address = route(url, assistant, round(max(ends - time.monotonic(), 0), 1))
        try:
            return _read(url, *post(address, headers, event))
        except OSError:  # an event may be sent twice: a call is let through once
            gives_up = gives_up or time.monotonic() + RETRY_SECONDS
            if time.monotonic() > gives_up:
                raise
            time.sleep(0.25)


def _read(url: str, status: int, headers: dict[str, str], body: bytes) -> Answer:
    """An empty answer lets a call go on, so it counts only with Plangate's header."""
    try:
        data = json.loads(body)
    except ValueError:
        data = None
    if isinstance(data, dict) and status == 200 and (agent := headers.get("plangate-agent")):
        return data, unquote(agent)
    if isinstance(data, dict) and status >= 400 and "message" in data:
        raise NoAnswer(f"Plangate answered {status}: {data['message']}")
    raise NoAnswer(f"{url} answered {status}, but not as Plangate does.")
