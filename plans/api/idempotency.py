"""`Idempotency-Key`: a request that is sent again gets its first answer again."""

from collections.abc import Callable
from typing import Any

from accounts.http import Request
from ledger.canonical import sha256
from plans.runtime.actions.idempotency import Reply, act_once, first_reply, store_body


def idempotent(
    request: Request, act: Callable[[], Reply | None], present: Callable[[int], Any] | None = None
) -> Reply | None:
    """Act, and store the reply in the same transaction. A refusal, or no reply yet, is not stored.

    A body that takes long to write out is left to `present`, which gets the plan's number once no lock is held.
    """
    key = _key_of(request)
    reply = act_once(request.user, key, request.path.encode() + b"\n" + request.body, act) if key else act()
    if reply and present and reply.plan_pk and reply.body is None:
        reply = reply._replace(body=present(reply.plan_pk))
        if key:
            store_body(request.user, key, reply.body)
    return reply


def is_repeated(request: Request) -> bool:
    """Whether a reply is stored for its key. This takes no lock, so only a caller that will not act can go by it."""
    key = _key_of(request)
    return key is not None and first_reply(request.user, key) is not None


def _key_of(request: Request) -> str | None:
    key = request.headers.get("Idempotency-Key")
    if key and request.user.acts_for:  # sub-agents share a user, and must not get each other's answers
        key = f"{key}\n{request.user.acts_for}"
    return sha256(key) if key else None
