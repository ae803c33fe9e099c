"""Changes to people, read from the ledger. An event says how a user stands, so each is compared with the last."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from accounts.models import Token
from ledger.append import RUNTIME
from ledger.models import SYSTEM, Event

_TYPES = (
    "user.added",
    "user.changed",
    "user.link_issued",
    "user.password_set",
    "token.issued",
    "token.revoked",
    "passkey.added",
    "passkey.confirmed",
    "passkey.removed",
    "slack.linked",
    "slack.unlinked",
)


@dataclass(frozen=True)
class Change:
    """`code` is worded by `templates/accounts/change.html`."""

    seq: int
    at: datetime
    by: str | None  # None for the operator, or for the provider of single sign-on
    by_provider: bool
    subject: str
    code: str
    details: dict[str, Any] = field(default_factory=dict)


def changes(about: str = "") -> list[Change]:
    """The newest first: all, or those that the user of this name made or underwent."""
    events = Event.objects.filter(stream__name=SYSTEM, type__in=_TYPES, stored__isnull=False).order_by("seq")
    tokens = {token.pk: token for token in Token.objects.only("prefix", "label")}
    standing: dict[str, dict[str, Any]] = {}
    found = []
    for seq, at, type, actor, text in events.values_list("seq", "at", "type", "actor", "stored__text"):
        data = json.loads(text)
        subject = data.get("name", actor)
        before = standing.get(subject, {})
        if type in ("user.added", "user.changed"):
            standing[subject] = {"active": True, **before, "groups_until": {}, **data}
        # The operator can neither add such a person nor change their role or permanent groups.
        is_followed = type in ("user.added", "user.changed") and standing[subject].get("sso_subject")
        is_operators = (before and "sso_subject" in data) or "temporary_group" in data
        by_provider = actor == RUNTIME and bool(is_followed) and not is_operators
        if about in ("", subject, actor):
            by = None if actor == RUNTIME else actor
            found += [Change(seq, at, by, by_provider, subject, *what) for what in _what(type, data, before, tokens)]
    return sorted(found, key=lambda change: -change.seq)


def groups_last_held_until_a_date(name: str) -> set[str]:
    found = set[str]()
    for change in reversed([each for each in changes(name) if each.subject == name]):
        if change.code == "membership.set":
            found.add(change.details["group"])
        elif change.code == "joined":
            found.difference_update(change.details["groups"])
    return found


def _what(
    type: str, data: dict[str, Any], before: dict[str, Any], tokens: dict[int, Token]
) -> Iterator[tuple[str, dict[str, Any]]]:
    if type.startswith("token."):
        yield type, {"token": tokens.get(data["token"])}
    elif type != "user.changed":
        yield type, data
    else:
        if data["role"] != before.get("role"):
            yield "role", {"old": before.get("role"), "new": data["role"]}
        old, new = set(before.get("groups", ())), set(data["groups"])
        ended, until, was_until = data.get("ended", {}), data.get("groups_until", {}), before.get("groups_until", {})
        for code, times in (("membership.ended", ended.items()), ("membership.set", until.items() - was_until.items())):
            yield from ((code, {"group": group, "until": datetime.fromisoformat(at)}) for group, at in sorted(times))
        joined = (new - set(until)) - (old - set(was_until))
        for code, groups in (("joined", joined), ("left", old - new - set(ended))):
            if groups:
                yield code, {"groups": sorted(groups)}
        if data["active"] != before.get("active"):
            yield "reactivated" if data["active"] else "deactivated", {}
        if "sso_subject" in data:
            yield "linked" if data["sso_subject"] else "unlinked", data
