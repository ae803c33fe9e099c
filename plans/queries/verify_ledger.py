"""Verifying the whole database: each stream, and what the streams say of each other's standing allowances."""

from collections.abc import Callable
from pathlib import Path

from ledger.chain import Chain
from ledger.models import Stream
from ledger.verify_database import Totals, stored_keyring, verify_database, verify_stream
from plans.core.verify.allowed_calls import AllowedCalls
from plans.core.verify.standing_use import StandingUse


def verify_ledger(
    seals: Path | None = None,
    on_event: Callable[[], object] = lambda: None,
    new_check: Callable[[], AllowedCalls] = AllowedCalls,
) -> Totals:
    """Raises Broken."""

    def verified(name: str) -> Chain | None:
        stream = Stream.objects.filter(name=name).first()
        return verify_stream(stream, stored_keyring(), new_check=AllowedCalls) if stream else None

    use = StandingUse()
    totals = verify_database(seals, on_event, new_check, use.note)
    use.check(verified)
    return totals
