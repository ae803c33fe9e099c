"""How a decision is made, and whether that is good enough."""

from typing import Any

from accounts.models import Passkey, User
from accounts.passkeys.ceremonies import Signature
from ledger.assertions import Statement
from ledger.english import english
from plans.core.evaluation import quorum
from plans.errors import Unproven
from plans.models import Decision, Gate
from plans.queries.authority import auth_methods_for
from plans.runtime.base.change import Change

_RANKS = {"page": 1, "passkey": 2}


class DecisionAuth:
    """Of one request, which may hold several decisions."""

    def __init__(self, change: Change, person: User, via: str | None, signature: Signature | None) -> None:
        self._change, self._signature = change, signature
        # Read again under the lock: it may have been removed while the request waited.
        key = change.get(Passkey, signature.key.pk) if signature else None
        if key and (key.removed_at or key.user_id != person.pk):
            raise Unproven(english("That passkey is not one of yours any more."))
        self.via = "passkey" if key else via or person.via
        self.confirmed_key = key if key and key.counts else None
        self.auth_method = "page" if key and not key.counts else self.via
        self.vouchers = sorted({*person.vouchers, *(key.vouchers if key and not key.counts else ())})

    @property
    def stored(self) -> dict[str, Any]:
        return {"via": self.via, "passkey": self.confirmed_key, "vouchers": self.vouchers}

    def of(self, statement: Statement) -> dict[str, Any]:
        """For the ledger. Refuses a signature that is not of this statement."""
        told: dict[str, Any] = {"via": self.via, "vouchers": self.vouchers}
        if self._signature is None:
            return told
        if (assertion := self._signature.of(statement)) is None:
            raise Unproven(english("Your passkey signed another decision than this one."))
        along = {"with_gate": statement["with_gate"]} if "with_gate" in statement else {}
        return told | {"passkey": assertion | along | {"confirmed": self.confirmed_key is not None}}

    def is_better_than(self, earlier: Decision) -> bool:
        return _RANKS.get(self.auth_method, 0) > _RANKS.get(earlier.auth_method, 0)

    def require_enough(self, gate: Gate) -> None:
        change = self._change
        assert change.actor
        auth_methods = auth_methods_for(change.get(User, change.actor.pk), gate, change.policy, change.now)
        if self.auth_method not in auth_methods:
            unconfirmed = (
                (" " + english("Your passkey has not been confirmed yet.")) if self.auth_method != self.via else ""
            )
            raise Unproven(
                english("This counts only if it is decided {how!s}.").format(how=quorum.in_words(auth_methods))
                + unconfirmed
            )
