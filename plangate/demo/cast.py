"""Making the users and the policy that examples need. No API route does either without an admin."""

import socket
from collections.abc import Iterable, Sequence
from typing import Any

import httpx
import yaml
from django.conf import settings

from accounts.models import Role, User
from accounts.tokens import issue_token
from accounts.users import add_user
from ledger.private_files import create_once
from plangate.demo.client import Client
from plangate.demo.people import GROUPS, Cast
from plangate.demo.planner import load
from plangate.demo.story import Example
from plans.runtime.actions.apply_policy import apply_policy


def assemble(examples: Sequence[Example], listener: socket.socket) -> Cast:
    """Put the examples' policies in force, and return a client for each scripted user."""
    apply_policy(_joined_policy(examples).encode(), "yaml")
    agents = sorted({name for example in examples for name in example.agents})
    users = [
        *(user_named(name, Role.AGENT) for name in agents),
        *(user_named(name, Role.REVIEWER, groups) for name, groups in GROUPS.items()),
    ]
    http = _straight_to(listener)
    return {user.name: Client(http, _token_of(user)) for user in users}


def user_named(name: str, role: Role, groups: Iterable[str] = ()) -> User:
    return User.objects.filter(name=name).first() or add_user(None, name, role, groups)


def _straight_to(listener: socket.socket) -> httpx.Client:
    """Past any proxy and PLANGATE_URL, which may belong to a real installation."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)  # noqa: S104
    url = httpx.URL(scheme="http", host=host, port=port)
    return httpx.Client(base_url=url, headers={"Host": "localhost"}, trust_env=False)


def _token_of(user: User) -> str:
    """Kept in the data folder, so that a restart issues no more."""
    path = settings.PLANGATE_HOME / f"{user.name}.token"
    if not (path.exists() and user.tokens.exists()):
        path.unlink(missing_ok=True)
        create_once(path, issue_token(None, user, "Script").encode())
    return str(path.read_text())


def _joined_policy(examples: Sequence[Example]) -> str:
    joined: dict[str, Any] = {"edited_by": "one_admin"}
    for example in examples:
        for key, value in example.adapt(load(example.policy)).items():
            if isinstance(value, dict):
                value = joined.get(key, {}) | value
            elif isinstance(value, list):
                value = joined.get(key, []) + value
            joined[key] = value
    return yaml.safe_dump(joined, sort_keys=False, allow_unicode=True, width=110)
