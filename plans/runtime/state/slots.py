"""Slots of resources, which all plans share."""

from itertools import count

from ledger.canonical import sha256
from ledger.db.transactions import lock
from plans.core.policy.document import Policy
from plans.models import Attempt, Slot
from plans.queries.resources import busy_resources, taken_slots
from plans.runtime.base.change import Change
from plans.runtime.state.children import hand_down_slots


def lock_if_free(policy: Policy, resources: list[str]) -> bool:
    for name in resources:
        lock(f"resource:{name}")
    return not busy_resources(policy, resources)


def take(attempt: Attempt, resources: list[str]) -> None:
    """Call after `lock_if_free`."""
    Slot.objects.bulk_create(
        Slot(resource=sha256(name), number=next(n for n in count() if n not in taken), attempt=attempt)
        for name, taken in taken_slots(resources).items()
    )


def free(change: Change, attempt: Attempt) -> None:
    if attempt.holds_slots and attempt.delegate:
        hand_down_slots(change, attempt)
    if attempt.holds_slots and attempt.slots.all().delete()[0]:
        change.frees_slots = True
