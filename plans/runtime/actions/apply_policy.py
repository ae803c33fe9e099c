"""Putting a new version of the policy in force."""

import json
from typing import Any

from django.utils import timezone

from accounts.models import User
from ledger.append import RUNTIME, record
from ledger.canonical import digest
from ledger.db.transactions import lock, writing
from plans.core.analysis.policy_tests import load_tested
from plans.core.base.parsing import Syntax
from plans.core.policy.document import Policy
from plans.models import PolicyVersion
from plans.models.in_force import InForce, in_force
from plans.runtime.base import signals


def apply_policy(raw: bytes, syntax: Syntax | None = None, why: str = "") -> InForce:
    """Put a policy in force, as the operator. A bad one raises InvalidDocument and changes nothing."""
    return put_in_force(load_tested(raw, syntax), raw.decode("utf-8-sig"), why)


def put_in_force(
    policy: Policy, text: str, why: str, author: User | None = None, second: User | None = None, **more: Any
) -> InForce:
    """`more` is for the ledger. It has `value` if a person changed only that named value."""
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
            author=author,
            second=second,
            why=why,
            value_set=more.get("value", ""),
        )
        facts = {"number": applied.number, "hash": applied.hash, "why": why, "second": second and second.name, **more}
        record("policy.applied", author.name if author else RUNTIME, **facts, policy=_without_secrets(policy))
        signals.policy_applied.send(PolicyVersion, before=current.policy, after=policy)
    return applied


def _without_secrets(policy: Policy) -> dict[str, object]:
    """Addresses and headers stay out of the ledger, in case someone wrote a credential into one."""
    left_out = {"notify": True, "mcp_servers": True, "examples": True, "tools": {"__all__": {"run"}}}
    return policy.model_dump(mode="json", exclude_defaults=True, exclude=left_out)  # type: ignore[arg-type]
