"""`Idempotency-Key`: a request that is sent again gets its first answer again."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied

from accounts.http import Request
from ledger.canonical import sha256
from ledger.db import statements
from ledger.db.transactions import lock, writing
from plans.core.base.problems import InvalidDocument
from plans.errors import Refusal, Unusable
from plans.models import Answer
from plans.runtime.base.retry import in_turns
from plans.storage import vault
from plans.storage.policies import in_force


class Reply(NamedTuple):
    status: int
    body: Any
    plan_pk: int | None = None
    stored_body: Any = None  # if less than `body` is to be stored, and so given again


def once(
    request: Request, act: Callable[[], Reply | None], present: Callable[[int], Any] | None = None
) -> Reply | None:
    """Act, and store the reply in the same transaction. A refusal, or no reply yet, is not stored.

    A body that takes long to write out is left to `present`, which gets the plan's number once no lock is held.
    """
    key = request.headers.get("Idempotency-Key")
    if key and request.user.acts_for:  # sub-agents share a user, and must not get each other's answers
        key = f"{key}\n{request.user.acts_for}"
    reply = _once(request, sha256(key), act) if key else act()
    if reply and present and reply.plan_pk and reply.body is None:
        reply = reply._replace(body=present(reply.plan_pk))
        if key:
            with writing():
                Answer.objects.filter(user=request.user, key=sha256(key), body=None).update(body=reply.body)
    return reply


@in_turns
def _once(request: Request, key: str, act: Callable[[], Reply | None]) -> Reply | None:
    fingerprints = vault.fingerprints(in_force().policy, request.path.encode() + b"\n" + request.body)
    with writing():
        lock(f"answer:{request.user.pk}:{key}")
        if first := statements.fetch(Answer, user=request.user.pk, key=key):
            if first.request not in fingerprints:
                raise Unusable("idempotency_key_reused", "This Idempotency-Key was used for another request.")
            return Reply(first.status, first.body, first.plan_id)
        try:
            reply = act()
        except (InvalidDocument, Refusal, PermissionDenied) as error:
            refusal = error  # raised after the commit, which keeps the record of it
        else:
            if reply:
                fields = {"status": reply.status, "body": reply.stored_body or reply.body, "plan_id": reply.plan_pk}
                Answer.objects.create(user=request.user, key=key, request=fingerprints[0], **fields)
            return reply
    raise refusal
