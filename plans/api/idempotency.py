"""`Idempotency-Key`: a request that is sent again gets its first answer again."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied

from accounts.http import Request
from ledger.canonical import sha256
from ledger.db.transactions import lock, writing
from plans.core.problems import InvalidDocument
from plans.errors import Refusal, Unusable
from plans.models import Answer


class Reply(NamedTuple):
    status: int
    body: Any
    plan_pk: int | None = None
    stored_body: Any = None  # if less than `body` is to be stored, and so given again


def once(request: Request, act: Callable[[], Reply | None]) -> Reply | None:
    """Act, and store the reply in the same transaction. A refusal, or no reply yet, is not stored."""
    key = request.headers.get("Idempotency-Key")
    if not key:
        return act()
    key, fingerprint = sha256(key), hashlib.sha256(request.path.encode() + b"\n" + request.body).hexdigest()
    with writing():
        lock(f"answer:{request.user.pk}:{key}")
        stored = Answer.objects.filter(user=request.user, key=key).values_list("request", "status", "body")
        for first_request, status, body in stored:
            if first_request != fingerprint:
                raise Unusable("idempotency_key_reused", "This Idempotency-Key was used for another request.")
            return Reply(status, body)
        try:
            reply = act()
        except (InvalidDocument, Refusal, PermissionDenied) as error:
            refusal = error  # raised after the commit, which keeps the record of it
        else:
            if reply:
                fields = {"status": reply.status, "body": reply.stored_body or reply.body, "plan_id": reply.plan_pk}
                Answer.objects.create(user=request.user, key=key, request=fingerprint, **fields)
            return reply
    raise refusal
