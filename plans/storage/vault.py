"""Keeping a plan's secrets, encrypted under keys that come from the installation's secret key."""

import base64
import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac

from ledger.canonical import canonical
from plans.core.evaluation.secret_refs import Vault
from plans.core.policy.document import Policy
from plans.models import Secret

MOST_RECENT = 100


class StoredVault(Vault):
    """`plan_pk` is None for a plan that has not been stored yet."""

    def __init__(self, plan_id: str, plan_pk: int | None = None) -> None:
        handle_key, self._cipher = _keys(settings.SECRET_KEY)
        super().__init__(handle_key, plan_id)
        self.plan_pk = plan_pk

    def open(self, handle: str) -> Any:
        if handle in self.arrived:
            return self.arrived[handle]
        for sealed in Secret.objects.filter(plan=self.plan_pk, handle=handle).values_list("sealed", flat=True):
            with suppress(InvalidToken):  # the secret key has been replaced
                return json.loads(self._cipher.decrypt(sealed))
        raise KeyError(handle)

    def recent(self) -> list[Any]:
        """The values that a tool is likeliest to echo. There is a limit, so that a long run's results cost no more."""
        values = list(self.arrived.values())
        for sealed in (
            Secret.objects.filter(plan=self.plan_pk).order_by("-pk").values_list("sealed", flat=True)[:MOST_RECENT]
        ):
            with suppress(InvalidToken):
                values.append(json.loads(self._cipher.decrypt(sealed)))
        return values

    def save(self) -> None:
        assert self.plan_pk
        sealed = {handle: self._cipher.encrypt(canonical(value).encode()) for handle, value in self.arrived.items()}
        rows = [Secret(plan_id=self.plan_pk, handle=handle, sealed=text.decode()) for handle, text in sealed.items()]
        Secret.objects.bulk_create(rows, ignore_conflicts=True)
        self.arrived.clear()


def fingerprints(policy: Policy, request: bytes) -> list[str]:
    """Those that a request may have been stored under, the one to store first. A bare hash can be guessed at."""
    both = [
        hashlib.sha256(request).hexdigest(),
        salted_hmac("plangate.secrets.requests", request, algorithm="sha256").hexdigest(),
    ]
    return both[::-1] if policy.has_secrets else both


@lru_cache(1)
def _keys(secret_key: str) -> tuple[bytes, Fernet]:
    for_handles, for_values = (
        salted_hmac(f"plangate.secrets.{purpose}", "", secret_key, algorithm="sha256").digest()
        for purpose in ("handles", "values")
    )
    return for_handles, Fernet(base64.urlsafe_b64encode(for_values))
