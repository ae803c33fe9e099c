"""Credentials that are written into a policy. It is backed up and shown to admins, so they belong outside it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ledger.english import english
from plans.core.base.problems import Path, Problem
from plans.core.evaluation.secret_refs import redacted
from plans.core.policy.document import Policy

_REFERENCE = re.compile(r"\$\{env\.[^}]*\}")
_TELLING = (
    r"(?:authorization|token|secret|passw(?:or)?d|credential|cookie|signature|api[-_]?key|[-_]key|\bkey|\bsig|auth)"
)
_TELLING_NAME = re.compile(rf"{_TELLING}s?$", re.IGNORECASE)
_ASSIGNED = re.compile(rf"{_TELLING}=(?!\$\{{)[^&\s]", re.IGNORECASE)
_HOOKS = re.compile(r"https://(hooks\.slack\.com/services|discord(app)?\.com/api/webhooks)/\w")
# Of Apprise's addresses, these name a host. Nearly all others are made of a service's tokens.
_TO_A_HOST = re.compile(r"(json|xml|form|mailto|http)s?://", re.IGNORECASE)

_ADVICE = english("Put it in the server's environment, and write ${env.NAME}.")


def literal_credentials(policy: Policy, text: str) -> Iterator[Problem]:
    """No message quotes the value."""
    document = policy.as_json()
    outside = [
        (("tools", name, "run"), tool["run"]) for name, tool in document.get("tools", {}).items() if "run" in tool
    ]
    outside += [((key,), document[key]) for key in ("mcp_servers", "notify") if key in document]  # type: ignore[misc]
    found = [(path, value) for at, part in outside for path, name, value in _texts(part, at) if _is_one(name, value)]
    for path, _ in found:
        yield Problem(
            "literal_credential", (english("This looks like a credential.") + " " + _ADVICE), path, severity="warning"
        )
    for _, value in found:
        text = text.replace(value, "\n" * value.count("\n"))
    for number, line in enumerate(text.split("\n"), 1):
        if _holds_a_token(line):
            message = english("This line seems to hold a credential. Take it out of the policy.")
            yield Problem("literal_credential", message, severity="warning", line=number)


def _texts(value: Any, at: Path, name: str = "") -> Iterator[tuple[Path, str, str]]:
    """Each text with its name: its key or, among a command's arguments, the flag before it."""
    if isinstance(value, str):
        yield at, name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _texts(item, (*at, key), key)
    elif isinstance(value, list):
        for index, (before, item) in enumerate(zip(["", *value], value, strict=False)):
            yield from _texts(item, (*at, index), before if str(before).startswith("-") else "")


def _is_one(name: str, value: str) -> bool:
    is_telling = _TELLING_NAME.search(name) or (name == "apprise" and not _TO_A_HOST.match(value))
    if is_telling and value and not _REFERENCE.search(value):
        return True
    return bool(_ASSIGNED.search(value) or _HOOKS.match(value)) or _holds_a_token(value)


def _holds_a_token(text: str) -> bool:
    bare = _REFERENCE.sub(" ", text)
    return redacted(bare) != bare
