"""Keeping a plan's secrets, encrypted under keys that come from the installation's secret key."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils.crypto import salted_hmac

from ledger.canonical import canonical
from plans.core.base.references import as_text
from plans.core.base.secret_patterns import may_hold_secret
from plans.core.evaluation.masks import PREFIX, masks_in
from plans.core.evaluation.secret_refs import Vault, forms_of, is_handle, without_echoes
from plans.core.policy.document import Policy
from plans.models import Secret

MOST_RECENT = 100
MOST_SOUGHT = 400  # each is a pass over the text, and one result can bring thousands
_BATCH = 500


class StoredVault(Vault):
    """`plan_pk` is None for a plan that has not been stored yet."""

    def __init__(self, plan_id: str, plan_pk: int | None = None, *, has_rows: bool = True) -> None:
        handle_key, self._cipher = _keys(settings.SECRET_KEY)
        super().__init__(handle_key, plan_id)
        self.plan_pk, self.has_rows = plan_pk, has_rows and plan_pk is not None

    def open(self, handle: str) -> Any:
        return self.arrived[handle] if handle in self.arrived else self._load([handle])[handle]

    def declared_among(self, values: dict[str, Any]) -> list[str]:
        """The masks whose values are also declared secrets of the plan."""
        handles = {self._handle_of(value): mask for mask, value in values.items()}
        return [handles[handle] for handle in self._load(list(handles))]

    def conceal_text(self, text: str) -> str:
        """Any text that is to be stored with the plan: free of its recent secrets, and of whatever looks like one."""
        return text and as_text(self.without_recent(text, self.masked_text))

    def without_recent(self, value: Any, mask: Callable[[Any], Any], own: Iterable[str] = ()) -> Any:
        """`value` without echoes of the plan's latest secrets, or of those whose handles and masks are its `own`.

        `mask` masks its other secrets. There is a limit, so that a long run's results cost no more.
        """
        known = self._load([each for each in own if each not in self.arrived]) | self._recent() | self.arrived
        value = mask(without_echoes(value, [real for name, real in known.items() if is_handle(name)]))
        masked = [real for name, real in (known | self.arrived).items() if not is_handle(name)]
        if len(masked) > MOST_SOUGHT:
            masked = masked[: MOST_SOUGHT // 2] + masked[-MOST_SOUGHT // 2 :]
        return self.with_echoes_masked(value, (form for real in masked for form in forms_of(real)))

    def last_stored(self) -> int | None:
        """A number that changes when the plan gets another secret."""
        return Secret.objects.filter(plan=self.plan_pk).order_by("pk").values_list("pk", flat=True).last()

    def _recent(self) -> dict[str, Any]:
        """Handles and masks are counted apart, so that masks never crowd a declared secret out."""
        if not self.has_rows:
            return {}
        rows = Secret.objects.filter(plan=self.plan_pk).order_by("-pk")
        is_mask = Q(handle__startswith=PREFIX)
        return self._unsealed(rows.filter(~is_mask)[:MOST_RECENT]) | self._unsealed(rows.filter(is_mask)[:MOST_RECENT])

    def _load(self, names: list[str]) -> dict[str, Any]:
        parts = (names[at : at + _BATCH] for at in range(0, len(names), _BATCH))
        batches = (Secret.objects.filter(plan=self.plan_pk, handle__in=part) for part in parts)
        return {name: value for batch in batches for name, value in self._unsealed(batch).items()}

    def _unsealed(self, rows: QuerySet[Secret]) -> dict[str, Any]:
        values = {}
        for name, sealed in rows.values_list("handle", "sealed"):
            with suppress(InvalidToken):  # the secret key has been replaced
                values[name] = json.loads(self._cipher.decrypt(sealed))
        return values

    def save(self) -> None:
        assert self.plan_pk
        sealed = {handle: self._cipher.encrypt(canonical(value).encode()) for handle, value in self.arrived.items()}
        rows = [Secret(plan_id=self.plan_pk, handle=handle, sealed=text.decode()) for handle, text in sealed.items()]
        Secret.objects.bulk_create(rows, ignore_conflicts=True)
        self.arrived.clear()
        self.has_rows = True


def unmasked(plan_pk: int, value: Any) -> Any:
    """For a reader that has only the plan's number."""
    return StoredVault("", plan_pk).unmasked(value) if masks_in(value) else value


def fingerprints(policy: Policy, request: bytes) -> list[str]:
    """Those that a request may have been stored under, the one to store first. A bare hash can be guessed at."""
    both = [
        hashlib.sha256(request).hexdigest(),
        salted_hmac("plangate.secrets.requests", request, algorithm="sha256").hexdigest(),
    ]
    return both[::-1] if policy.has_secrets or may_hold_secret(request.decode(errors="replace")) else both


@lru_cache(1)
def _keys(secret_key: str) -> tuple[bytes, Fernet]:
    for_handles, for_values = (
        salted_hmac(f"plangate.secrets.{purpose}", "", secret_key, algorithm="sha256").digest()
        for purpose in ("handles", "values")
    )
    return for_handles, Fernet(base64.urlsafe_b64encode(for_values))
