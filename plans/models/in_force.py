"""Reading the policy in force. It is among the models because their queries go by it: see `visibility`."""

import json
from functools import cache, lru_cache
from typing import NamedTuple

from django.db import connection

from ledger.canonical import digest
from plans.core.policy.document import STARTER, Policy
from plans.core.policy.loading import load_policy
from plans.models.policy import PolicyVersion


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


@lru_cache(4)
def _stored(number: int, hash: str) -> InForce:
    stored = PolicyVersion.objects.get(number=number)
    return InForce(Policy.parse(json.loads(stored.document)), number, hash, stored.text)


@cache
def _starter() -> InForce:
    policy = load_policy(STARTER.encode())
    return InForce(policy, 0, digest(policy.as_json()), STARTER)
