"""Slots of resources, which all plans share."""

from itertools import count

from ledger.canonical import sha256
from ledger.db.transactions import lock
from plans.core.policy.document import Policy
from plans.models import Attempt, Slot
from plans.runtime.base.change import Change
from plans.runtime.state.children import hand_down_slots


def busy(policy: Policy, resources: list[str]) -> list[str]:
    """Those of the resources that have no free slot."""
    return [name for name, taken in _taken(resources).items() if len(taken) >= policy.resources.get(name, 1)]


def lock_if_free(policy: Policy, resources: list[str]) -> bool:
    for name in resources:
        lock(f"resource:{name}")
    return not busy(policy, resources)


def take(attempt: Attempt, resources: list[str]) -> None:
    """Call after `lock_if_free`."""
    Slot.objects.bulk_create(
        Slot(resource=sha256(name), number=next(n for n in count() if n not in taken), attempt=attempt)
        for name, taken in _taken(resources).items()
    )


def free(change: Change, attempt: Attempt) -> None:
    if attempt.holds_slots and attempt.delegate:
        hand_down_slots(change, attempt)
    if attempt.holds_slots and attempt.slots.all().delete()[0]:
        change.frees_slots = True


def _taken(resources: list[str]) -> dict[str, set[int]]:
    names = {sha256(name): name for name in resources}
    taken: dict[str, set[int]] = {name: set() for name in resources}
    for resource, number in Slot.objects.filter(resource__in=names).values_list("resource", "number") if names else ():
        taken[names[resource]].add(number)
    return taken
