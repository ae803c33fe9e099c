"""The policy in force, and applying a new one."""

import json
from functools import cache, lru_cache
from typing import NamedTuple

from django.db import connection
from django.utils import timezone

from ledger.append import RUNTIME, record
from ledger.canonical import digest
from ledger.db.transactions import lock, writing
from plans.core.policy import STARTER, Policy, load_policy
from plans.core.reading import Syntax
from plans.models import PolicyVersion


class InForce(NamedTuple):
    policy: Policy
    number: int  # 0 is the starter policy
    hash: str
    text: str


# As SQL, since every change and most requests ask: see `ledger.db.statements`.
LATEST = "(SELECT {} FROM plans_policyversion ORDER BY number DESC LIMIT 1)"


def in_force() -> InForce:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {LATEST.format('number')}, {LATEST.format('hash')}")
        return stored(*cursor.fetchone())


def numbered(number: int) -> InForce:
    """The policy that was in force under that number."""
    return stored(number, PolicyVersion.objects.filter(number=number).values_list("hash", flat=True).first())


def stored(number: int | None, hash: str | None) -> InForce:
    return _stored(number or 0, hash) if hash else _starter()


def apply_policy(raw: bytes, syntax: Syntax | None = None) -> InForce:
    """Put a policy in force. A bad one raises InvalidDocument and changes nothing."""
    policy, text = load_policy(raw, syntax), raw.decode("utf-8-sig")
    document = policy.as_json()
    with writing():
        lock("policy")
        current = in_force()
        if current.number and current.text == text:
            return current
        applied = InForce(policy, current.number + 1, digest(document), text)
        PolicyVersion.objects.create(
            number=applied.number,
            text=text,
            document=json.dumps(document),
            hash=applied.hash,
            applied_at=timezone.now(),
        )
        record("policy.applied", RUNTIME, number=applied.number, hash=applied.hash, policy=_without_secrets(policy))
    return applied


def _without_secrets(policy: Policy) -> dict[str, object]:
    """Addresses and headers stay out of the ledger, in case someone wrote a credential into one."""
    return policy.model_dump(
        mode="json", exclude_defaults=True, exclude={"notify": True, "mcp_servers": True, "tools": {"__all__": {"run"}}}
    )


@lru_cache(4)
def _stored(number: int, hash: str) -> InForce:
    stored = PolicyVersion.objects.get(number=number)
    return InForce(Policy.parse(json.loads(stored.document)), number, hash, stored.text)


@cache
def _starter() -> InForce:
    policy = load_policy(STARTER.encode())
    return InForce(policy, 0, digest(policy.as_json()), STARTER)
