"""Acting once for an idempotency key: the reply is stored in the transaction of the action."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied
from django.utils import timezone

from accounts.models import User
from ledger.db import statements
from ledger.db.transactions import lock, writing
from ledger.english import english
from plans.core.base.problems import InvalidDocument
from plans.errors import Refusal, Unusable
from plans.models import IdempotencyRecord
from plans.models.in_force import in_force
from plans.runtime.base.retry import retrying
from plans.storage import vault


class Reply(NamedTuple):
    status: int
    body: Any
    plan_pk: int | None = None
    stored_body: Any = None  # if less than `body` is to be stored, and so given again


@retrying
def act_once(user: User, key: str, request: bytes, act: Callable[[], Reply | None]) -> Reply | None:
    fingerprints = vault.fingerprints(in_force().policy, request)
    with writing():
        lock(f"answer:{user.pk}:{key}")
        if first := first_reply(user, key):
            if first.request not in fingerprints:
                raise Unusable("idempotency_key_reused", english("This Idempotency-Key was used for another request."))
            return Reply(first.status, first.body, first.plan_id)
        try:
            reply = act()
        except (InvalidDocument, Refusal, PermissionDenied) as error:
            refusal = error  # raised after the commit, which keeps the record of it
        else:
            if reply:
                fields = {"status": reply.status, "body": reply.stored_body or reply.body, "plan_id": reply.plan_pk}
                statements.insert(
                    IdempotencyRecord(
                        user_id=user.pk, key=key, request=fingerprints[0], created_at=timezone.now(), **fields
                    )
                )
            return reply
    raise refusal


def first_reply(user: User, key: str) -> IdempotencyRecord | None:
    return statements.fetch(IdempotencyRecord, user=user.pk, key=key)


def store_body(user: User, key: str, body: Any) -> None:
    """For a reply that was stored before its body was written out."""
    with writing():
        IdempotencyRecord.objects.filter(user=user, key=key, body=None).update(body=body)
